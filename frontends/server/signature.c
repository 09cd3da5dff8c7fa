#include "signature.h"

#include <stdlib.h>
#include <string.h>

#include "datatype.h"

typedef const xrt_tensor_info *tensor_getter(const xrt_program *program, size_t index);

static bool list_tensors(const xrt_program *program, tensor_getter *get, size_t count, const int32_t *axes,
                         tensor_list *list, failure *why) {
  list->items = calloc(count + 1, sizeof *list->items);
  if (!list->items) return fail_for_memory(why);
  for (size_t i = 0; i < count; i++) {
    const xrt_tensor_info *info = get(program, i);
    if (info->type == XRT_TYPE_TOKEN) continue;
    if (!is_utf8(info->name) || tensor_find(list, info->name)) {
      return fail(why, HTTP_INTERNAL_ERROR, "the tensor name \"%s\" is repeated or not UTF-8", info->name);
    }
    list->items[list->count++] = (tensor){info->name, info->type, info->rank, info->dimensions, axes[i], i};
  }
  return true;
}

static size_t count_batched(const tensor_list *list) {
  size_t count = 0;
  for (size_t i = 0; i < list->count; i++) count += list->items[i].batch_axis != XRT_NO_BATCH_AXIS;
  return count;
}

bool signature_init(signature *self, const char *name, const xrt_model_function *function, failure *why) {
  *self = (signature){.name = strdup(name),
                      .batch_sizes = calloc(function->variant_count, sizeof *self->batch_sizes),
                      .batch_size_count = function->variant_count};
  if (!self->name || !self->batch_sizes) return fail_for_memory(why);
  if (!is_utf8(name)) return fail(why, HTTP_INTERNAL_ERROR, "the name \"%s\" is not UTF-8", name);
  for (size_t i = 0; i < function->variant_count; i++) {
    size_t batch_size = function->variants[i]->batch_size;
    self->batch_sizes[i] = batch_size ? batch_size : 1;
  }
  const xrt_program *program = function->variants[0]->program;
  const xrt_program_info *info = xrt_program_get_info(program);
  if (!list_tensors(program, xrt_program_get_input, info->input_count, function->input_batch_axes,
                    &self->inputs, why) ||
      !list_tensors(program, xrt_program_get_output, info->output_count, function->output_batch_axes,
                    &self->outputs, why)) {
    return false;
  }
  self->is_by_rows = count_batched(&self->inputs) && count_batched(&self->outputs) == self->outputs.count;
  return true;
}

void signature_release(signature *self) {
  free(self->name);
  free(self->inputs.items);
  free(self->outputs.items);
  free(self->batch_sizes);
}

size_t signature_max_rows(const signature *self) {
  return self->batch_sizes[self->batch_size_count - 1];
}

size_t signature_variant_for(const signature *self, size_t rows) {
  size_t index = 0;
  while (self->batch_sizes[index] < rows) index++;
  return index;
}

/* Takes `item`, and gives NULL from the first failure on. */
static json_t *appended(json_t *array, json_t *item) {
  if (json_array_append_new(array, item) == 0) return array;
  json_decref(array);
  return NULL;
}

static json_t *describe_tensors(const tensor_list *list) {
  json_t *array = json_array();
  for (const tensor *item = list->items; item < list->items + list->count; item++) {
    array = appended(array, json_pack("{ss ss so}", "name", item->name, "datatype", datatype_name(item->type),
                                      "shape", tensor_shape(item, -1)));
  }
  return array;
}

json_t *signature_metadata(const signature *self) {
  return json_pack("{ss s[s] ss so so}", "name", self->name, "versions", MODEL_VERSION, "platform", "xla",
                   "inputs", describe_tensors(&self->inputs), "outputs", describe_tensors(&self->outputs));
}

const tensor *tensor_find(const tensor_list *list, const char *name) {
  for (size_t i = 0; i < list->count; i++) {
    if (strcmp(list->items[i].name, name) == 0) return &list->items[i];
  }
  return NULL;
}

int64_t tensor_dimension(const tensor *self, size_t axis, int64_t rows) {
  return (int64_t)axis == self->batch_axis ? rows : self->dimensions[axis];
}

size_t tensor_elements(const tensor *self, size_t rows) {
  size_t count = 1;
  for (size_t axis = 0; axis < self->rank; axis++) count *= tensor_dimension(self, axis, rows);
  return count;
}

size_t tensor_bytes(const tensor *self, size_t rows) {
  return tensor_elements(self, rows) * xrt_type_size(self->type);
}

json_t *tensor_shape(const tensor *self, int64_t rows) {
  json_t *shape = json_array();
  for (size_t axis = 0; axis < self->rank; axis++) {
    shape = appended(shape, json_integer(tensor_dimension(self, axis, rows)));
  }
  return shape;
}
