/* A loaded model. */
#pragma once

#include <xrt.h>

#include "runtime/base/map.h"
#include "runtime/base/references.h"
#include "runtime/weights/weights.h"

enum { XRT_NO_STATE = -1 };

typedef struct {
  xrt_model_variant info; /* First, so that the public pointer finds the rest. */
  size_t index;           /* Among all of the model's variants. */
  const struct xrt_function_entry *function;
} xrt_variant_entry;

typedef struct xrt_function_entry {
  xrt_model_function info; /* First, likewise. */
  /* For each input of its programs, and then each output: a place in the model's state, or XRT_NO_STATE. */
  int32_t *state_arrays;
  size_t program_input_count, program_output_count;
} xrt_function_entry;

typedef struct {
  const xrt_model_tensor *tensor;
  const xrt_sharding *sharding; /* Every program that has the array agrees with this. */
  const xrt_array *initial;     /* In the model's `initial_state`; NULL for zeros. */
} xrt_state_array;

struct xrt_model {
  xrt_references references;
  xrt_arena arena;
  xrt_model_info info;
  xrt_function_entry *functions;
  xrt_variant_entry **variants;
  size_t variant_count;
  xrt_state_array *state;
  xrt_map state_numbers;           /* By name. */
  xrt_weight_store *initial_state; /* NULL if the folder has no file of it. */
};

static inline const xrt_variant_entry *xrt_variant_entry_of(const xrt_model_variant *variant) {
  return (const xrt_variant_entry *)variant;
}

static inline const xrt_function_entry *xrt_function_entry_of(const xrt_model_function *function) {
  return (const xrt_function_entry *)function;
}

static inline int64_t xrt_model_tensor_extent(const xrt_model_tensor *tensor, size_t dimension,
                                              const int64_t *sizes) {
  return tensor->sizes[dimension] < 0 ? tensor->dimensions[dimension] : sizes[tensor->sizes[dimension]];
}

/* A tensor of a variant's program, counting the inputs and then the outputs. */
const xrt_sharding *xrt_variant_sharding(const xrt_model_variant *variant, size_t slot);

/* Adds a function's next variant, whose program the caller then loads. `variants` has room for it. NULL when
 * out of memory. */
xrt_variant_entry *xrt_model_add_variant(xrt_model *model, xrt_function_entry *function,
                                         const xrt_model_variant **variants, const int64_t *sizes);

/* Fills an empty model from a folder's model.json and the files that it names. `out_was_replaced` says that
 * model.json became another file meanwhile, so that the files may be of two models. */
xrt_status xrt_model_read_folder(xrt_model *model, const char *folder, const xrt_program_options *options,
                                 bool *out_was_replaced, xrt_error *error);
