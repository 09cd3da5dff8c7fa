/* Choosing a request's buffers, and staging its inputs. */
#include "runtime/runner/parts.h"
#include "runtime/runner/staging.h"
#include "runtime/runner/state.h"

static bool fits_in_place(const xrt_staged_call *call, const xrt_model_tensor *tensor, size_t slot,
                          const xrt_value *value) {
  const xrt_tensor_info *part = call->layout->shardings[slot]->part;
  return value->is_on_device && value->data && call->call_count == 1 &&
         xrt_is_plain_on_device(call->layout, slot) &&
         ((uintptr_t)value->data & (part->alignment - 1)) == 0 &&
         (!call->is_padded || xrt_model_tensor_size(tensor, call->call_sizes) == part->size);
}

/* Gives the number of the tensors that must be staged. */
static size_t use_in_place(xrt_instance *instance, const xrt_model_tensor *const *tensors,
                           const xrt_value *values, size_t count, size_t first_slot) {
  size_t staged = 0;
  for (size_t i = 0; i < count; i++) {
    size_t slot = first_slot + tensors[i]->position,
           size = instance->call.layout->shardings[slot]->part->size;
    if (fits_in_place(&instance->call, tensors[i], slot, &values[i])) {
      instance->ranks->buffers[slot] = (xrt_buffer){values[i].data, size};
    } else {
      staged += size > 0;
    }
  }
  return staged;
}

static xrt_status choose_buffers(xrt_instance *instance, const xrt_batch *batch, bool *out_has_staged_inputs,
                                 xrt_error *error) {
  xrt_staged_call *call = &instance->call;
  const xrt_staging_layout *layout = call->layout;
  const xrt_function_entry *function = call->variant->function;
  const xrt_model_function *info = &function->info;
  size_t count = function->program_input_count + function->program_output_count;
  for (size_t i = 0; i < layout->rank_count; i++)
    memset(instance->ranks[i].buffers, 0, count * sizeof(xrt_buffer));
  *out_has_staged_inputs = use_in_place(instance, info->inputs, batch->first.inputs, info->input_count, 0);
  call->has_staged_outputs =
      use_in_place(instance, info->outputs, call->outputs, info->output_count, function->program_input_count);
  if (!*out_has_staged_inputs && !call->has_staged_outputs && !call->state) return XRT_OK;
  for (size_t slot = 0; slot < count; slot++) {
    bool is_in_state = layout->offsets[slot] == XRT_IN_STATE;
    if (instance->ranks->buffers[slot].data || !layout->shardings[slot]->part->size) continue;
    if (!is_in_state)
      XRT_TRY(xrt_instance_reserve(instance, layout->device_size, layout->pinned_size, error));
    call->has_staged_outputs |= !is_in_state && function->state_arrays[slot] != XRT_NO_STATE;
    for (size_t i = 0; i < layout->rank_count; i++) {
      xrt_instance_rank *rank = &instance->ranks[i];
      rank->buffers[slot] = is_in_state
                                ? xrt_state_buffer(call->state, i, (size_t)function->state_arrays[slot])
                                : xrt_staged_buffer(rank, layout, slot);
    }
  }
  return XRT_OK;
}

/* One input of a batch. */
typedef struct {
  xrt_instance *instance;
  const xrt_batch *batch;
  size_t index, slot;
  xrt_rows rows;     /* Of the call last visited. */
  size_t call_count; /* 1 if it has no batch axis, since the calls then agree. */
  xrt_error *error;
} input;

/* Calls must be visited in order. */
static const xrt_value *visit(input *in, size_t call) {
  if (call == 0) in->rows.sizes = NULL, in->rows.first_row = 0;
  xrt_rows_advance(&in->rows, in->instance->call.call_sizes + call * XRT_MAX_SIZES);
  return &xrt_batch_call(in->batch, call)->inputs[in->index];
}

/* True if every call has it on the device, and only its first dimension is joined, or padded with copies. */
static bool can_gather_on_device(input *in) {
  const xrt_model_tensor *tensor = in->rows.tensor;
  const xrt_model_function *function = &in->batch->variant->function->info;
  if (!xrt_is_plain_on_device(in->instance->call.layout, in->slot)) return false;
  for (size_t call = 0; call < in->call_count; call++) {
    if (!visit(in, call)->is_on_device) return false;
    for (size_t i = 0; i < tensor->rank; i++) {
      int32_t size = tensor->sizes[i];
      if (size < 0 || in->rows.sizes[size] == in->rows.padded_sizes[size]) continue;
      if (i > 0 || function->sizes[size]->padding != XRT_PADDING_COPY) return false;
    }
  }
  return true;
}

static xrt_status gather_on_device(input *in) {
  const xrt_driver *cuda = in->instance->ranks->scope.cuda;
  CUstream stream = in->instance->call.stream;
  xrt_buffer buffer = in->instance->ranks->buffers[in->slot];
  CUdeviceptr start = (uintptr_t)buffer.data, end = start, limit = start + buffer.size;
  for (size_t call = 0; call < in->call_count; call++) {
    const xrt_value *value = visit(in, call);
    XRT_TRY(XRT_CUDA(cuda, in->error, cuMemcpyAsync, end, (uintptr_t)value->data, value->size, stream));
    end += value->size;
  }
  if (end == limit) return XRT_OK;
  CUdeviceptr last =
      end - (end - start) / (size_t)xrt_model_tensor_extent(in->rows.tensor, 0, in->batch->sizes);
  while (end < limit) {
    size_t size = XRT_MIN(end - last, limit - end);
    XRT_TRY(XRT_CUDA(cuda, in->error, cuMemcpyDtoDAsync, end, last, size, stream));
    end += size;
  }
  return XRT_OK;
}

static xrt_status find_on_host(input *in, const xrt_value *value, const void **out_data) {
  xrt_instance *instance = in->instance;
  *out_data = value->data;
  if (!value->is_on_device) return XRT_OK;
  XRT_TRY(xrt_host_buffer_reserve(&instance->bounce, value->size, in->error));
  *out_data = instance->bounce.data;
  return xrt_buffer_read(instance->ranks->scope.device, (xrt_buffer){value->data, value->size},
                         instance->bounce.data, value->size, instance->call.stream, in->error);
}

static xrt_status gather_on_host(input *in, void *array) {
  for (size_t call = 0; call < in->call_count; call++) {
    const void *data;
    XRT_TRY(find_on_host(in, visit(in, call), &data));
    xrt_rows_insert(&in->rows, data, array);
    if (!in->batch->is_padded) continue;
    xrt_rows_pad(&in->rows, &in->batch->variant->function->info, call + 1 == in->call_count, array);
  }
  return XRT_OK;
}

static xrt_status stage_through_host(input *in) {
  xrt_instance *instance = in->instance;
  const xrt_staging_layout *layout = instance->call.layout;
  const xrt_sharding *sharding = layout->shardings[in->slot];
  size_t size = xrt_model_tensor_size(in->rows.tensor, in->rows.padded_sizes);
  const xrt_value *first = visit(in, 0);
  const void *whole;
  if (first->size == size) {
    XRT_TRY(find_on_host(in, first, &whole));
  } else if (layout->rank_count == 1 && xrt_part_is_whole(sharding)) {
    return gather_on_host(in, xrt_staged_mirror(instance->ranks, layout, in->slot));
  } else {
    XRT_TRY(xrt_host_buffer_reserve(&instance->whole, size, in->error));
    XRT_TRY(gather_on_host(in, instance->whole.data));
    whole = instance->whole.data;
  }
  for (size_t i = 0; i < layout->rank_count; i++) {
    XRT_TRY(xrt_part_pack(sharding, instance->runner->first_rank + (uint32_t)i, whole,
                          xrt_staged_mirror(&instance->ranks[i], layout, in->slot), &instance->part,
                          in->error));
  }
  return XRT_OK;
}

static xrt_status stage_all(xrt_instance *instance, const xrt_batch *batch, xrt_error *error) {
  const xrt_staged_call *call = &instance->call;
  const xrt_model_function *function = &call->variant->function->info;
  xrt_transfer transfer = {.instance = instance, .rank_count = call->layout->rank_count, .is_upload = true};
  for (size_t i = 0; i < function->input_count; i++) {
    input in = {.instance = instance,
                .batch = batch,
                .index = i,
                .slot = function->inputs[i]->position,
                .rows = {.tensor = function->inputs[i],
                         .padded_sizes = call->variant->info.sizes,
                         .batch = function->batch},
                .error = error};
    const xrt_value *first = &batch->first.inputs[i];
    if (!first->size || xrt_is_used_in_place(instance, in.slot, first)) continue;
    in.call_count = batch->count > 1 && xrt_rows_have_batch_axis(&in.rows) ? batch->count : 1;
    if (first->is_on_device && can_gather_on_device(&in)) {
      XRT_TRY(gather_on_device(&in));
    } else {
      XRT_TRY(stage_through_host(&in));
      XRT_TRY(xrt_transfer_add(&transfer, in.slot, error));
    }
  }
  return xrt_transfer_flush(&transfer, error);
}

xrt_status xrt_stage_inputs(xrt_instance *instance, const xrt_batch *batch, xrt_error *error) {
  bool has_staged_inputs;
  XRT_TRY(choose_buffers(instance, batch, &has_staged_inputs, error));
  if (!has_staged_inputs) return XRT_OK;
  xrt_guard guard;
  XRT_TRY(xrt_device_enter_to_enqueue(instance->ranks->scope.device, &guard, error));
  xrt_status status = stage_all(instance, batch, error);
  xrt_device_leave(instance->ranks->scope.device, &guard);
  return status;
}
