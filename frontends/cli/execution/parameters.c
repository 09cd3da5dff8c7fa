#include "frontends/cli/execution/parameters.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "frontends/cli/base/pool.h"
#include "frontends/cli/base/text.h"

parameters parameters_of(const xrt_model *model, const xrt_model_function *function) {
  const xrt_model_info *info = xrt_model_get_info(model);
  size_t input_count = function->input_count;
  size_t count = input_count + (function->has_state ? info->state_count : 0);
  parameters made = {.model = model,
                     .function = function,
                     .tensors = POOL_NEW(const xrt_model_tensor *, count),
                     .count = count,
                     .input_count = input_count,
                     .numbers = POOL_NEW(size_t, input_count),
                     .number_count = input_count};
  if (!info->manifest) made.number_count = xrt_program_get_info(function->variants[0]->program)->input_count;
  for (size_t i = 0; i < count; i++) {
    made.tensors[i] = i < input_count ? function->inputs[i] : info->state[i - input_count];
    if (i < input_count) made.numbers[i] = info->manifest ? i : function->inputs[i]->position;
  }
  return made;
}

size_t number_in(const char *name) {
  const char *digits = strncmp(name, "arg", 3) == 0    ? name + 3
                       : strncmp(name, "arr_", 4) == 0 ? name + 4
                                                       : "";
  if (!isdigit((unsigned char)digits[0]) || (digits[0] == '0' && digits[1])) return SIZE_MAX;
  char *end;
  size_t number = strtoull(digits, &end, 10);
  return *end ? SIZE_MAX : number;
}

static int compare_numbers(const void *left, const void *right) {
  size_t a = *(const size_t *)left, b = *(const size_t *)right;
  return (a > b) - (a < b);
}

size_t parameters_find_number(const parameters *wanted, size_t number) {
  const size_t *found =
      bsearch(&number, wanted->numbers, wanted->input_count, sizeof number, compare_numbers);
  return found ? (size_t)(found - wanted->numbers) : SIZE_MAX;
}

size_t parameters_find(const parameters *wanted, const char *name) {
  for (size_t i = 0; i < wanted->count; i++) {
    if (strcmp(wanted->tensors[i]->name, name) == 0) return i;
  }
  return parameters_find_number(wanted, number_in(name));
}

const char *parameter_label(const parameters *wanted, size_t index) {
  const char *name = wanted->tensors[index]->name;
  if (index >= wanted->input_count) return pool_format("state \"%s\"", name);
  if (number_in(name) == wanted->numbers[index]) return pool_format("input %s", name);
  return pool_format("input arg%zu (\"%s\")", wanted->numbers[index], name);
}

const char *parameter_type(const parameters *wanted, size_t index) {
  const xrt_model_tensor *tensor = wanted->tensors[index];
  const char *shape = "";
  for (size_t axis = 0; axis < tensor->rank; axis++) {
    const char *size = tensor->dimensions[axis] < 0 ? wanted->function->sizes[tensor->sizes[axis]]->name
                                                    : pool_format("%" PRId64, tensor->dimensions[axis]);
    shape = pool_format("%s%s%s", shape, axis ? "," : "", size);
  }
  return pool_format("%s[%s]", xrt_type_name(tensor->type), shape);
}

const char *parameters_list(const parameters *wanted) {
  short_list list = {0};
  for (size_t i = 0; i < wanted->input_count; i++) {
    short_list_add(&list, pool_format("%s %s", wanted->tensors[i]->name, parameter_type(wanted, i)));
  }
  return short_list_text(&list);
}

xrt_array array_for(const xrt_model_tensor *tensor, const int64_t *sizes) {
  int64_t *dimensions = POOL_NEW(int64_t, tensor->rank);
  for (size_t axis = 0; axis < tensor->rank; axis++) {
    dimensions[axis] = tensor->dimensions[axis] < 0 ? sizes[tensor->sizes[axis]] : tensor->dimensions[axis];
  }
  return (xrt_array){.name = tensor->name,
                     .type = tensor->type,
                     .rank = tensor->rank,
                     .dimensions = dimensions,
                     .size = xrt_model_tensor_size(tensor, sizes)};
}
