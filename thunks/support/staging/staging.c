#include "thunks/support/staging/staging.h"

#include "runtime/base/types.h"

enum { ARRAY_ALIGNMENT = 64 };

static size_t array_size(const xrt_tensor_info *tensor) {
  return tensor->element_count * xrt_type_size(tensor->type);
}

static size_t array_offset(const xrt_staged_buffer *buffer) {
  return buffer->offset + (buffer->tensor.is_plain ? 0 : xrt_align_up(buffer->tensor.size, ARRAY_ALIGNMENT));
}

xrt_status xrt_staging_plan(xrt_decoder *decoder, const xrt_operand *operands, size_t operand_count,
                            size_t result_count, xrt_staging *plan) {
  plan->buffers = XRT_NEW(decoder->arena, xrt_staged_buffer, operand_count + result_count);
  if (!plan->buffers) return xrt_fail_memory(decoder->error);
  xrt_staged_buffer *buffer = plan->buffers;
  for (size_t i = 0; i < operand_count + result_count; i++) {
    const xrt_shape *shape = &operands[i].shape;
    if (shape->type == XRT_TYPE_TOKEN) continue;
    buffer->slice = operands[i].slice;
    buffer->tensor =
        (xrt_tensor_info){.type = shape->type,
                          .element_bits = shape->element_bits,
                          .rank = shape->rank,
                          .dimensions = shape->dimensions,
                          .minor_to_major = shape->minor_to_major,
                          .element_count = shape->element_count,
                          .size = shape->size,
                          .is_plain = xrt_shape_is_row_major(shape) && xrt_type_bits(shape->type) >= 8};
    buffer->offset = plan->size;
    plan->size = xrt_align_up(array_offset(buffer) + array_size(&buffer->tensor), ARRAY_ALIGNMENT);
    if (plan->size > (size_t)XRT_MAX_BYTES) return xrt_malformed(decoder, "its arrays are too large");
    ++*(i < operand_count ? &plan->argument_count : &plan->result_count);
    buffer++;
  }
  return XRT_OK;
}

xrt_status xrt_staging_prepare(xrt_preparer *preparer, const xrt_staging *plan, xrt_staged_arrays *state) {
  size_t count = plan->argument_count + plan->result_count;
  state->arrays = XRT_NEW(&preparer->scope->arena, xrt_array, count);
  state->data = XRT_NEW(&preparer->scope->arena, void *, count);
  if (!state->arrays || !state->data) return xrt_fail_memory(preparer->error);
  CUdeviceptr staging;
  XRT_TRY(xrt_scope_allocate(preparer->scope, XRT_MEMORY_PINNED_HOST, XRT_MAX(plan->size, 1), &staging,
                             preparer->error));
  state->staging = xrt_pointer(staging);
  for (size_t i = 0; i < count; i++) {
    const xrt_tensor_info *tensor = &plan->buffers[i].tensor;
    state->data[i] = state->staging + array_offset(&plan->buffers[i]);
    state->arrays[i] =
        (xrt_array){"", tensor->type, tensor->rank, tensor->dimensions, state->data[i], array_size(tensor)};
  }
  return XRT_OK;
}

/* Either side may be in pinned memory. */
static xrt_status copy(xrt_run *run, CUdeviceptr to, CUdeviceptr from, size_t size) {
  return size ? XRT_CUDA(run->cuda, run->error, cuMemcpyAsync, to, from, size, run->stream) : XRT_OK;
}

xrt_status xrt_staging_fetch(xrt_run *run, const xrt_staging *plan, const xrt_staged_arrays *state) {
  for (size_t i = 0; i < plan->argument_count; i++) {
    const xrt_staged_buffer *buffer = &plan->buffers[i];
    XRT_TRY(copy(run, (uintptr_t)state->staging + buffer->offset, xrt_address(run, buffer->slice),
                 buffer->tensor.size));
  }
  return XRT_OK;
}

void xrt_staging_unpack(const xrt_staging *plan, const xrt_staged_arrays *state) {
  for (size_t i = 0; i < plan->argument_count; i++) {
    const xrt_staged_buffer *buffer = &plan->buffers[i];
    if (buffer->tensor.is_plain) continue;
    xrt_tensor_unpack(&buffer->tensor, state->staging + buffer->offset, state->data[i]);
  }
}

xrt_status xrt_staging_call(xrt_run *run, const xrt_staging *plan, const xrt_staged_arrays *state,
                            xrt_handler handler, uint64_t index, const char *description) {
  xrt_callback_call call = {.index = index,
                            .argument_count = plan->argument_count,
                            .result_count = plan->result_count,
                            .arguments = state->arrays,
                            .results = state->arrays + plan->argument_count,
                            .result_data = state->data + plan->argument_count,
                            .description = description};
  /* What the handler leaves unwritten must not be an earlier request's. */
  for (size_t i = 0; i < call.result_count; i++) memset(call.result_data[i], 0, call.results[i].size);
  xrt_error failure = {.message = "it gave no reason"};
  if (((xrt_callback *)handler.function)(handler.user, &call, &failure)) return XRT_OK;
  return xrt_fail(run->error, XRT_ABORTED, "callback %llu failed: %.900s", (unsigned long long)index,
                  failure.message);
}

xrt_status xrt_staging_send(xrt_run *run, const xrt_staging *plan, const xrt_staged_arrays *state) {
  for (size_t i = plan->argument_count; i < plan->argument_count + plan->result_count; i++) {
    const xrt_staged_buffer *buffer = &plan->buffers[i];
    uint8_t *bytes = state->staging + buffer->offset;
    if (!buffer->tensor.is_plain) xrt_tensor_pack(&buffer->tensor, state->data[i], bytes);
    XRT_TRY(copy(run, xrt_address(run, buffer->slice), (uintptr_t)bytes, buffer->tensor.size));
  }
  return XRT_OK;
}
