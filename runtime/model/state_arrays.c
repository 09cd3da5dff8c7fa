#include "runtime/model/state_arrays.h"

static bool are_equal(const void *a, const void *b, size_t size) {
  return xrt_bytes_equal((xrt_bytes){a, size}, (xrt_bytes){b, size});
}

/* A dimension of one element can stand anywhere in a layout without moving a byte. */
static bool have_one_layout(const xrt_tensor_info *a, const xrt_tensor_info *b) {
  for (size_t i = 0, j = 0;; i++, j++) {
    while (i < a->rank && a->dimensions[a->minor_to_major[i]] == 1) i++;
    while (j < b->rank && b->dimensions[b->minor_to_major[j]] == 1) j++;
    if (i == a->rank || j == b->rank) return true;
    if (a->minor_to_major[i] != b->minor_to_major[j]) return false;
  }
}

static bool have_one_shape(const xrt_tensor_info *a, const xrt_tensor_info *b) {
  return a->rank == b->rank && are_equal(a->dimensions, b->dimensions, a->rank * sizeof *a->dimensions);
}

/* Whether the same bytes on each device mean the same array. */
static bool are_stored_alike(const xrt_sharding *a, const xrt_sharding *b) {
  const xrt_tensor_info *p = a->part, *q = b->part;
  return p->type == q->type && p->element_bits == q->element_bits && p->memory == q->memory &&
         p->size == q->size && have_one_shape(p, q) && have_one_shape(a->whole, b->whole) &&
         have_one_layout(p, q) && a->rank_count == b->rank_count &&
         are_equal(a->tiles, b->tiles, a->rank_count * sizeof *a->tiles);
}

static xrt_status check_slot(const xrt_model *model, const xrt_function_entry *function, size_t slot,
                             xrt_error *error) {
  const xrt_state_array *array = &model->state[function->state_arrays[slot]];
  for (size_t i = 0; i < function->info.variant_count; i++) {
    const xrt_sharding *sharding = xrt_variant_sharding(function->info.variants[i], slot);
    if (!are_stored_alike(sharding, array->sharding)) {
      return xrt_fail(error, XRT_MALFORMED,
                      "the state \"%.120s\" has another type, shape, layout or sharding in two places",
                      array->tensor->name);
    }
  }
  return XRT_OK;
}

xrt_status xrt_state_arrays_add(xrt_model *model, const xrt_signature *signature,
                                xrt_function_entry *function, xrt_error *error) {
  size_t count = function->program_input_count + function->program_output_count;
  for (size_t slot = 0; slot < count; slot++) {
    if (!signature->is_state[slot]) continue;
    const xrt_model_tensor *tensor = &signature->tensors[slot];
    if (xrt_model_tensor_size(tensor, NULL) == SIZE_MAX) {
      return xrt_fail(error, XRT_MALFORMED, "the state \"%.120s\" has a named size", tensor->name);
    }
    size_t number = model->info.state_count;
    if (!xrt_map_intern(&model->state_numbers, &model->arena, xrt_bytes_of(tensor->name), &number)) {
      return xrt_fail_memory(error);
    }
    if (number == model->info.state_count) {
      xrt_state_array *array = XRT_APPEND(&model->arena, model->state, model->info.state_count);
      if (!array) return xrt_fail_memory(error);
      *array = (xrt_state_array){.tensor = tensor,
                                 .sharding = xrt_variant_sharding(function->info.variants[0], slot)};
    }
    function->state_arrays[slot] = (int32_t)number;
    function->info.has_state = true;
  }
  for (size_t slot = 0; slot < count; slot++) {
    if (signature->is_state[slot]) XRT_TRY(check_slot(model, function, slot, error));
  }
  return XRT_OK;
}

xrt_status xrt_state_arrays_finish(xrt_model *model, xrt_error *error) {
  const xrt_model_tensor **tensors =
      XRT_NEW(&model->arena, const xrt_model_tensor *, model->info.state_count);
  if (!tensors) return xrt_fail_memory(error);
  model->info.state = tensors;
  for (size_t i = 0; i < model->info.state_count; i++) {
    xrt_state_array *array = &model->state[i];
    tensors[i] = array->tensor;
    if (!model->initial_state || !xrt_weight_store_has(model->initial_state, array->tensor->name)) continue;
    XRT_TRY(xrt_weight_store_find(model->initial_state, array->tensor->name, array->sharding->whole,
                                  &array->initial, error));
  }
  return XRT_OK;
}
