/* Engines, their knobs and the heuristic. All run any graph; they differ in rounding, workspace and notes. */
#ifndef XRT_EMULATOR_LIBRARIES_DNN_ENGINE_H
#define XRT_EMULATOR_LIBRARIES_DNN_ENGINE_H

#include "emulator/libraries/dnn/tensor.h"

typedef struct {
  size_t workspace_bytes;
  element_type rounding;                     /* of a product's float inputs */
  unsigned numerical_notes, behaviour_notes; /* a bit for each */
  bool has_knobs, is_unsupported;
} engine;

cudnnStatus_t engine_check(const json_t *engine_node);
cudnnStatus_t engine_check_config(const json_t *config);
cudnnStatus_t engine_check_heuristic(const json_t *heuristic);

/* The rest take a node that has been checked. */
const engine *engine_of_config(const json_t *config);

/* A new reference to any attribute's value; NULL if it is not set, or memory runs out. */
json_t *engine_answer(const json_t *node, cudnnBackendAttributeName_t id);

#endif
