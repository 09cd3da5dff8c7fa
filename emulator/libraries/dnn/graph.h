/* An operation graph: operations in an order that can run, and the distinct tensors that join them. */
#ifndef XRT_EMULATOR_LIBRARIES_DNN_GRAPH_H
#define XRT_EMULATOR_LIBRARIES_DNN_GRAPH_H

#include "emulator/libraries/dnn/operation.h"

enum { MAX_TENSORS = 128 };

typedef struct {
  tensor description;
  size_t offsets;  /* of a ragged tensor: the index of the tensor that holds them */
  size_t last_use; /* the index of an operation */
  bool is_output, is_loaded, is_consumed, has_gaps;
} graph_tensor;

typedef struct {
  _Atomic int references;
  json_t *node;
  graph_tensor tensors[MAX_TENSORS];
  size_t tensor_count, operation_count;
  operation operations[];
} graph;

cudnnStatus_t graph_create(json_t *node, graph **result);
void graph_release(graph *work);

/* `addresses` are by tensor. Tensor cores round a product's float inputs to `rounding`. */
CUresult graph_evaluate(const graph *work, void *const addresses[MAX_TENSORS], element_type rounding,
                        emu_execution *execution);

#endif
