/* A function's inputs and outputs as model.json has them, and fitting a program to those. */
#pragma once

#include <jansson.h>
#include <xrt.h>

#include "runtime/weights/weights.h"

typedef struct {
  const json_t *entries;
  const int32_t *batch_axes;
} xrt_leaves;

typedef struct {
  xrt_leaves inputs, outputs;
  bool is_batched;
} xrt_interface;

/* The result points into `function`, and its batch axes into the arena. */
xrt_status xrt_interface_read(const json_t *function, xrt_arena *arena, xrt_interface *out_interface,
                              xrt_error *error);

/* Changes a program that nothing uses yet: the parameters that `parameters` names become weights, and the
 * rest, with the outputs, are checked against the interface and take its names. */
xrt_status xrt_interface_apply(const xrt_interface *interface, const json_t *parameters,
                               xrt_weight_store *store, const xrt_model_variant *variant, xrt_error *error);
