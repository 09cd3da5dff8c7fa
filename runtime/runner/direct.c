#include "runtime/runner/direct.h"

#include "runtime/runner/execution.h"
#include "runtime/runner/staging.h"

xrt_status xrt_direct_lay_out(const xrt_variant_entry *variant, xrt_arena *arena, xrt_staging_layout *layout,
                              xrt_error *error) {
  const xrt_function_entry *function = variant->function;
  size_t count = function->program_input_count + function->program_output_count;
  if (count != function->info.input_count + function->info.output_count || layout->has_collectives)
    return XRT_OK;
  for (size_t slot = 0; slot < count; slot++) {
    if (!xrt_is_plain_on_device(layout, slot) || !layout->shardings[slot]->part->size) return XRT_OK;
  }
  xrt_tensor_info *tensors = XRT_NEW(arena, xrt_tensor_info, count);
  if (!tensors) return xrt_fail_memory(error);
  for (size_t slot = 0; slot < count; slot++) tensors[slot] = *layout->shardings[slot]->whole;
  layout->direct = tensors;
  return XRT_OK;
}

const xrt_function_entry *xrt_direct_function(const xrt_runner *runner, const xrt_call *call) {
  if (call->struct_size != sizeof *call || runner->device_count != 1 || !call->input_count || !call->inputs ||
      !call->outputs || !call->inputs->is_on_device || call->state || call->sizes || call->on_enqueue) {
    return NULL;
  }
  const xrt_model_function *function = &runner->model->functions->info;
  if (call->function || runner->model->info.function_count > 1) {
    if (xrt_model_find_function(runner->model, call->function, &function, NULL) != XRT_OK) return NULL;
  }
  bool fits = call->input_count == function->input_count && call->output_count == function->output_count;
  return fits ? xrt_function_entry_of(function) : NULL;
}

static bool has_dimensions(const xrt_value *value, const xrt_tensor_info *tensor) {
  if (value->rank != tensor->rank) return false;
  for (size_t i = 0; i < tensor->rank; i++) {
    if (value->dimensions[i] != tensor->dimensions[i]) return false;
  }
  return true;
}

/* With several named sizes, the bytes alone do not tell the shape. */
static inline bool match(const xrt_value *value, size_t count, const xrt_tensor_info *tensor,
                         bool needs_dimensions, xrt_buffer *buffer) {
  for (const xrt_value *end = value + count; value < end; value++, tensor++, buffer++) {
    if (value->size != tensor->size || !value->is_on_device || !value->data) return false;
    if ((uintptr_t)value->data & (tensor->alignment - 1)) return false;
    if (value->type && value->type != tensor->type) return false;
    if (value->dimensions ? !has_dimensions(value, tensor) : needs_dimensions) return false;
    *buffer = (xrt_buffer){value->data, value->size};
  }
  return true;
}

xrt_context *xrt_direct_match(xrt_instance *instance, const xrt_function_entry *function,
                              const xrt_call *call) {
  xrt_buffer *buffers = instance->ranks->buffers;
  size_t input_count = call->input_count;
  for (size_t i = 0; i < function->info.variant_count; i++) {
    size_t index = xrt_variant_entry_of(function->info.variants[i])->index;
    const xrt_tensor_info *tensors = instance->runner->layouts[index].direct;
    if (!tensors) return NULL;
    if (!match(call->inputs, input_count, tensors, function->info.size_count > 1, buffers)) continue;
    bool fits = match(call->outputs, call->output_count, tensors + input_count, false, buffers + input_count);
    return fits ? instance->ranks->contexts[index] : NULL;
  }
  return NULL;
}

xrt_status xrt_direct_run(const xrt_instance *instance, xrt_context *context, const xrt_call *call,
                          xrt_request_limits limits, xrt_error *error) {
  const xrt_buffer *buffers = instance->ranks->buffers;
  bool has_limits = xrt_limits_are_set(limits);
  if (has_limits) {
    XRT_TRY(xrt_limits_check_before_start(limits, error));
    xrt_context_set_limits(context, limits);
  }
  xrt_status status = xrt_execute(context, buffers, call->input_count, buffers + call->input_count,
                                  call->output_count, call->stream, error);
  if (status != XRT_OK) xrt_context_cancel(context);
  xrt_status waited = xrt_wait(context, XRT_FOREVER, status == XRT_OK ? error : NULL);
  if (has_limits) xrt_context_set_limits(context, XRT_NO_LIMITS);
  return status == XRT_OK ? waited : status;
}
