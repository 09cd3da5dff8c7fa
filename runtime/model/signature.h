/* A function's named sizes, inputs and outputs, and checking a program against those. */
#pragma once

#include <jansson.h>

#include "runtime/model/model.h"

typedef struct {
  xrt_model_tensor *tensors; /* Those of its programs: the inputs, and then the outputs. */
  const char **names;        /* Likewise. */
  bool *is_state;            /* Likewise. */
} xrt_signature;

/* Fills in all of the function but its name, variants and state, from its entry in model.json. */
xrt_status xrt_signature_read(const json_t *entry, xrt_arena *arena, xrt_function_entry *function,
                              xrt_signature *out_signature, xrt_error *error);
/* The same for a single executable, which has no named sizes and no state. */
xrt_status xrt_signature_of_program(const xrt_program *program, xrt_arena *arena,
                                    xrt_function_entry *function, xrt_error *error);

/* A variant's value of each of the function's sizes, from its entry. */
xrt_status xrt_signature_read_sizes(const json_t *entry, const xrt_model_function *function,
                                    int64_t *out_sizes, xrt_error *error);

/* Fails unless the variant's program, with its weights bound, has the signature's types and shapes. */
xrt_status xrt_signature_check(const xrt_signature *signature, const xrt_variant_entry *variant,
                               xrt_error *error);
