#include "serving/merging.h"

#include <string.h>
#include <sys/param.h>

#include "serving/clock.h"

bool function_can_merge(const xrt_model_function *function) {
  return function->batch >= 0 && function->sizes[function->batch]->is_independent && !function->has_state;
}

bool function_has_loops(const xrt_model_function *function) {
  for (size_t i = 0; i < function->variant_count; i++) {
    const xrt_program *program = function->variants[i]->program;
    for (size_t thunk = 0; thunk < xrt_program_get_info(program)->thunk_count; thunk++) {
      if (strcmp(xrt_program_get_thunk(program, thunk)->kind, "while") == 0) return true;
    }
  }
  return false;
}

size_t function_rank_count(const xrt_model_function *function) {
  const xrt_program_info *info = xrt_program_get_info(function->variants[0]->program);
  return (size_t)info->replica_count * info->partition_count;
}

size_t function_rows(const xrt_model_function *function, const int64_t *sizes) {
  return function->batch < 0 ? 1 : (size_t)MAX(sizes[function->batch], 1);
}

static bool agree_on_other_sizes(const xrt_model_function *function, const int64_t *a, const int64_t *b) {
  for (int32_t i = 0; i < (int32_t)function->size_count; i++) {
    if (i != function->batch && a[i] != b[i]) return false;
  }
  return true;
}

size_t function_max_rows(const xrt_model_function *function, const xrt_model_variant *like) {
  size_t rows = 1;
  for (size_t i = 0; i < function->variant_count; i++) {
    const xrt_model_variant *each = function->variants[i];
    if (!like || agree_on_other_sizes(function, each->sizes, like->sizes)) rows = MAX(rows, each->batch_size);
  }
  return rows;
}

size_t function_padded_rows(const xrt_model_function *function, const xrt_model_variant *like, size_t rows) {
  for (size_t i = 0; i < function->variant_count; i++) {
    const xrt_model_variant *each = function->variants[i];
    if (each->batch_size >= rows && agree_on_other_sizes(function, each->sizes, like->sizes)) {
      return each->batch_size;
    }
  }
  return rows;
}

static bool has_batch_axis(const xrt_model_function *function, const xrt_model_tensor *tensor) {
  for (size_t axis = 0; axis < tensor->rank; axis++) {
    if (tensor->sizes[axis] == function->batch) return true;
  }
  return false;
}

bool calls_can_merge(const xrt_model_function *function, const checked_call *a, const checked_call *b) {
  if (!agree_on_other_sizes(function, a->variant->sizes, b->variant->sizes)) return false;
  for (size_t i = 0; i < function->input_count; i++) {
    const xrt_model_tensor *tensor = function->inputs[i];
    if (has_batch_axis(function, tensor)) continue;
    const xrt_value *x = &a->call->inputs[i], *y = &b->call->inputs[i];
    for (size_t axis = 0; axis < tensor->rank; axis++) {
      if (x->dimensions[axis] != y->dimensions[axis]) return false;
    }
    if (x->is_on_device || y->is_on_device || (x->size && memcmp(x->data, y->data, x->size) != 0))
      return false;
  }
  return true;
}

int64_t batch_time_limit(int64_t row_time, size_t rows, int64_t timeout) {
  int64_t generous = MAX(SECOND, 4 * row_time * (int64_t)rows);
  return MIN(generous, timeout / 4 + 1);
}

int64_t recent_maximum(int64_t maximum, int64_t value) {
  return MAX(value, maximum - maximum / 16);
}

static bool are_batch_first(const xrt_model_tensor *const *tensors, size_t count, int32_t batch) {
  for (size_t i = 0; i < count; i++) {
    if (!tensors[i]->rank || tensors[i]->sizes[0] != batch) return false;
  }
  return true;
}

bool function_is_batch_first(const xrt_model_function *function) {
  return function->batch >= 0 && function->input_count &&
         are_batch_first(function->inputs, function->input_count, function->batch) &&
         are_batch_first(function->outputs, function->output_count, function->batch);
}
