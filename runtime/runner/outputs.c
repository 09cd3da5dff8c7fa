/* Bringing a request's outputs to its calls. */
#include "runtime/runner/parts.h"
#include "runtime/runner/staging.h"
#include "runtime/runner/state.h"

/* One output of one call. */
typedef struct {
  xrt_instance *instance;
  size_t index, slot;
  size_t next_call;
  const xrt_value *value;
  xrt_rows rows;
  bool is_copied_on_device;
  size_t offset; /* If so, of its rows. */
} output;

static output output_at(xrt_instance *instance, size_t index) {
  const xrt_staged_call *call = &instance->call;
  const xrt_function_entry *function = call->variant->function;
  const xrt_model_tensor *tensor = function->info.outputs[index];
  return (output){
      .instance = instance,
      .index = index,
      .slot = function->program_input_count + tensor->position,
      .rows = {.tensor = tensor, .padded_sizes = call->variant->info.sizes, .batch = function->info.batch}};
}

/* Moves to the next call that wants the output copied. */
static bool advance(output *out) {
  const xrt_staged_call *call = &out->instance->call;
  if (!call->layout->shardings[out->slot]->part->size) return false;
  while (out->next_call < call->call_count) {
    out->value = &call->outputs[out->next_call * call->variant->function->info.output_count + out->index];
    xrt_rows_advance(&out->rows, call->call_sizes + out->next_call++ * XRT_MAX_SIZES);
    if (!out->value->data || xrt_is_used_in_place(out->instance, out->slot, out->value)) continue;
    out->is_copied_on_device = out->value->is_on_device && xrt_is_plain_on_device(call->layout, out->slot) &&
                               xrt_rows_are_contiguous(&out->rows, &out->offset);
    return true;
  }
  return false;
}

static xrt_status update_state(const xrt_instance *instance, size_t rank, xrt_error *error) {
  const xrt_staged_call *call = &instance->call;
  const xrt_function_entry *function = call->variant->function;
  for (size_t i = 0, slot = function->program_input_count; i < function->program_output_count; i++, slot++) {
    xrt_buffer staged = instance->ranks[rank].buffers[slot];
    int32_t number = function->state_arrays[slot];
    if (number == XRT_NO_STATE || call->layout->offsets[slot] == XRT_IN_STATE || !staged.size) continue;
    XRT_TRY(XRT_CUDA(instance->ranks[rank].scope.cuda, error, cuMemcpyAsync,
                     (uintptr_t)xrt_state_buffer(call->state, rank, (size_t)number).data,
                     (uintptr_t)staged.data, staged.size, xrt_rank_stream(instance, rank)));
  }
  return XRT_OK;
}

xrt_status xrt_fetch_outputs(xrt_instance *instance, size_t rank, xrt_error *error) {
  const xrt_staged_call *call = &instance->call;
  if (call->state) XRT_TRY(update_state(instance, rank, error));
  xrt_transfer transfer = {.instance = instance, .first_rank = rank, .rank_count = 1};
  for (size_t i = 0; i < call->variant->function->info.output_count; i++) {
    output out = output_at(instance, i);
    bool is_needed_on_host = false;
    while (advance(&out)) {
      is_needed_on_host |= !out.is_copied_on_device;
      if (!out.is_copied_on_device) continue;
      XRT_TRY(XRT_CUDA(instance->ranks->scope.cuda, error, cuMemcpyAsync, (uintptr_t)out.value->data,
                       (uintptr_t)instance->ranks->buffers[out.slot].data + out.offset,
                       xrt_model_tensor_size(out.rows.tensor, out.rows.sizes), call->stream));
    }
    uint32_t number = instance->runner->first_rank + (uint32_t)rank;
    if (is_needed_on_host && xrt_part_is_held(call->layout->shardings[out.slot], number)) {
      XRT_TRY(xrt_transfer_add(&transfer, out.slot, error));
    }
  }
  return xrt_transfer_flush(&transfer, error);
}

static xrt_status join_parts(const output *out, void *whole, xrt_error *error) {
  xrt_instance *instance = out->instance;
  const xrt_staging_layout *layout = instance->call.layout;
  const xrt_sharding *sharding = layout->shardings[out->slot];
  for (size_t i = 0; i < layout->rank_count; i++) {
    uint32_t number = instance->runner->first_rank + (uint32_t)i;
    if (!xrt_part_is_held(sharding, number)) continue;
    XRT_TRY(xrt_part_unpack(sharding, number, xrt_staged_mirror(&instance->ranks[i], layout, out->slot),
                            whole, &instance->part, error));
  }
  return XRT_OK;
}

/* Gives the batch's whole array. The tiles that other processes hold are zeros in it. */
static xrt_status find_whole(const output *out, const void **out_whole, xrt_error *error) {
  xrt_instance *instance = out->instance;
  const xrt_staging_layout *layout = instance->call.layout;
  const xrt_sharding *sharding = layout->shardings[out->slot];
  if (sharding->rank_count == 1 && xrt_part_is_whole(sharding)) {
    *out_whole = xrt_staged_mirror(instance->ranks, layout, out->slot);
    return XRT_OK;
  }
  size_t size = xrt_model_tensor_size(out->rows.tensor, out->rows.padded_sizes);
  XRT_TRY(xrt_host_buffer_reserve(&instance->whole, size, error));
  if (layout->rank_count < sharding->rank_count) memset(instance->whole.data, 0, size);
  *out_whole = instance->whole.data;
  return join_parts(out, instance->whole.data, error);
}

static xrt_status deliver(const output *out, const void **whole, xrt_error *error) {
  xrt_instance *instance = out->instance;
  const xrt_value *value = out->value;
  if (!value->is_on_device && instance->call.call_count == 1 && !instance->call.is_padded) {
    return join_parts(out, value->data, error);
  }
  if (!*whole) XRT_TRY(find_whole(out, whole, error));
  if (!value->is_on_device) {
    xrt_rows_extract(&out->rows, *whole, value->data);
    return XRT_OK;
  }
  size_t size = xrt_model_tensor_size(out->rows.tensor, out->rows.sizes);
  XRT_TRY(xrt_host_buffer_reserve(&instance->bounce, size, error));
  xrt_rows_extract(&out->rows, *whole, instance->bounce.data);
  return xrt_buffer_write(instance->ranks->scope.device, (xrt_buffer){value->data, size},
                          instance->bounce.data, size, instance->call.stream, error);
}

xrt_status xrt_deliver_outputs(xrt_instance *instance, xrt_error *error) {
  for (size_t i = 0; i < instance->call.variant->function->info.output_count; i++) {
    const void *whole = NULL;
    for (output out = output_at(instance, i); advance(&out);) {
      if (!out.is_copied_on_device) XRT_TRY(deliver(&out, &whole, error));
    }
  }
  return XRT_OK;
}
