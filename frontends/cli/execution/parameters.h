/* The arrays that files can give a function: its inputs, and then the model's state if it has that. */
#pragma once

#include <xrt.h>

typedef struct {
  const xrt_model *model;
  const xrt_model_function *function;
  const xrt_model_tensor **tensors;
  size_t count, input_count;
  size_t *numbers;     /* For each input, the N of "argN". */
  size_t number_count; /* More than `input_count` if a single executable has tokens, which need no array. */
} parameters;

parameters parameters_of(const xrt_model *model, const xrt_model_function *function);

/* N for "argN", or for "arr_N" as numpy.savez numbers its arguments; otherwise SIZE_MAX. */
size_t number_in(const char *name);
/* The input with this number, or SIZE_MAX. */
size_t parameters_find_number(const parameters *wanted, size_t number);
/* The parameter with this name, or failing that with the number in it; or SIZE_MAX. */
size_t parameters_find(const parameters *wanted, const char *name);

/* For messages: such as `input arg1 ("x")`, such as `f32[batch,4]`, and the first few inputs with their
 * types. */
const char *parameter_label(const parameters *wanted, size_t index);
const char *parameter_type(const parameters *wanted, size_t index);
const char *parameters_list(const parameters *wanted);

/* An array with no data yet. `sizes` are the function's. */
xrt_array array_for(const xrt_model_tensor *tensor, const int64_t *sizes);
