#include "runtime/runner/direct.h"

#include "runtime/runner/execution.h"
#include "runtime/runner/staging.h"
#include "runtime/runner/state.h"

/* What a value must be, side by side for speed. */
typedef struct {
  size_t size, slot;
  uintptr_t misaligned_bits;
  const xrt_tensor_info *tensor;
} direct_array;

typedef struct xrt_direct_layout {
  direct_array *arrays; /* The call's inputs, and then its outputs. */
  size_t *state_slots;
  size_t state_slot_count;
} direct_layout;

static bool needs_staging(const xrt_function_entry *function, const xrt_staging_layout *layout, size_t slot) {
  if (function->state_arrays[slot] != XRT_NO_STATE) return layout->offsets[slot] != XRT_IN_STATE;
  return !xrt_is_plain_on_device(layout, slot) || !layout->shardings[slot]->part->size;
}

xrt_status xrt_direct_lay_out(const xrt_variant_entry *variant, xrt_arena *arena, xrt_staging_layout *layout,
                              xrt_error *error) {
  const xrt_function_entry *function = variant->function;
  size_t count = function->program_input_count + function->program_output_count;
  if (layout->has_collectives) return XRT_OK;
  for (size_t slot = 0; slot < count; slot++) {
    if (needs_staging(function, layout, slot)) return XRT_OK;
  }
  direct_layout *direct = XRT_NEW(arena, direct_layout, 1);
  direct_array *next = XRT_NEW(arena, direct_array, count);
  size_t *state_slots = XRT_NEW(arena, size_t, count);
  if (!direct || !next || !state_slots) return xrt_fail_memory(error);
  *direct = (direct_layout){.arrays = next, .state_slots = state_slots};
  for (size_t slot = 0; slot < count; slot++) {
    const xrt_tensor_info *tensor = layout->shardings[slot]->whole;
    if (function->state_arrays[slot] != XRT_NO_STATE) {
      state_slots[direct->state_slot_count++] = slot;
    } else {
      *next++ = (direct_array){
          .size = tensor->size, .slot = slot, .misaligned_bits = tensor->alignment - 1, .tensor = tensor};
    }
  }
  layout->direct = direct;
  return XRT_OK;
}

const xrt_function_entry *xrt_direct_function(const xrt_runner *runner, const xrt_call *call) {
  if (call->struct_size != sizeof *call || runner->device_count != 1 || !call->input_count || !call->inputs ||
      !call->inputs->is_on_device || call->sizes || call->on_enqueue) {
    return NULL;
  }
  const xrt_function_entry *function = runner->model->functions;
  const xrt_function_entry *end = function + runner->model->info.function_count;
  while (call->function && function < end && strcmp(function->info.name, call->function) != 0) function++;
  if (function == end || (!call->function && function + 1 != end)) return NULL;
  const xrt_model_function *info = &function->info;
  bool fits = call->input_count == info->input_count && call->output_count == info->output_count &&
              (call->outputs || !call->output_count) &&
              (call->state ? info->has_state && call->state->runner == runner : !info->has_state);
  return fits ? function : NULL;
}

/* With several named sizes, the bytes alone do not tell the shape. */
static bool describes(const xrt_value *value, const xrt_tensor_info *tensor, bool needs_dimensions) {
  if (value->type && value->type != tensor->type) return false;
  if (!value->dimensions) return !needs_dimensions;
  if (value->rank != tensor->rank) return false;
  for (size_t i = 0; i < tensor->rank; i++) {
    if (value->dimensions[i] != tensor->dimensions[i]) return false;
  }
  return true;
}

static inline bool match(const xrt_value *values, size_t count, const direct_array *arrays,
                         bool needs_dimensions, xrt_buffer *buffers) {
  for (size_t i = 0; i < count; i++) {
    const xrt_value *value = &values[i];
    const direct_array *array = &arrays[i];
    uintptr_t faults = (value->size ^ array->size) | ((uintptr_t)value->data & array->misaligned_bits);
    if (faults || !value->is_on_device || !value->data) return false;
    bool says_more = (uintptr_t)value->dimensions | (uintptr_t)value->type | needs_dimensions;
    if (says_more && !describes(value, array->tensor, needs_dimensions)) return false;
    buffers[array->slot] = (xrt_buffer){value->data, value->size};
  }
  return true;
}

xrt_context *xrt_direct_match(xrt_instance *instance, const xrt_function_entry *function,
                              const xrt_call *call) {
  xrt_buffer *buffers = instance->ranks->buffers;
  for (size_t i = 0; i < function->info.variant_count; i++) {
    size_t index = xrt_variant_entry_of(function->info.variants[i])->index;
    const direct_layout *direct = instance->runner->layouts[index].direct;
    if (!direct) return NULL;
    if (!match(call->inputs, call->input_count, direct->arrays, function->info.size_count > 1, buffers))
      continue;
    if (!match(call->outputs, call->output_count, direct->arrays + call->input_count, false, buffers))
      return NULL;
    for (size_t j = 0; j < direct->state_slot_count; j++) {
      size_t slot = direct->state_slots[j];
      buffers[slot] = xrt_state_buffer(call->state, 0, (size_t)function->state_arrays[slot]);
    }
    return instance->ranks->contexts[index];
  }
  return NULL;
}

xrt_status xrt_direct_run(const xrt_instance *instance, const xrt_function_entry *function,
                          xrt_context *context, CUstream stream, xrt_request_limits limits,
                          bool *out_has_started, xrt_error *error) {
  const xrt_buffer *buffers = instance->ranks->buffers;
  bool has_limits = xrt_limits_are_set(limits);
  if (has_limits) {
    XRT_TRY(xrt_limits_check_before_start(limits, error));
    xrt_context_set_limits(context, limits);
  }
  const xrt_context_statistics *statistics = xrt_context_get_statistics(context);
  uint64_t executions = statistics->executions;
  xrt_status status =
      xrt_execute(context, buffers, function->program_input_count, buffers + function->program_input_count,
                  function->program_output_count, stream, error);
  *out_has_started = xrt_has_started(status, statistics, executions);
  if (status != XRT_OK) xrt_context_cancel(context);
  xrt_status waited = xrt_wait(context, XRT_FOREVER, status == XRT_OK ? error : NULL);
  if (has_limits) xrt_context_set_limits(context, XRT_NO_LIMITS);
  return status == XRT_OK ? waited : status;
}
