/* Custom calls that hand their arrays to the host: Python callbacks, and XLA's debug print. */
#include <inttypes.h>

#include "runtime/base/types.h"
#include "runtime/registry/registry.h"
#include "runtime/thunk/loader.h"
#include "thunks/custom_call/attributes.h"
#include "thunks/custom_call/line.h"

enum { ARRAY_ALIGNMENT = 64 };

typedef struct {
  xrt_slice slice;
  xrt_tensor_info tensor;
  size_t offset; /* Of its bytes in the staging memory, which its array follows unless it is plain. */
} staged_buffer;

typedef struct {
  xrt_handler handler; /* A printer if there is a format, and otherwise a callback. */
  const char *format;
  uint64_t index;
  staged_buffer *buffers; /* Arguments, then results. */
  size_t argument_count, result_count;
  size_t staging_size;
} host_call;

typedef struct {
  uint8_t *staging;
  xrt_array *arrays;
  void **data; /* Each array's. */
} host_arrays;

static size_t array_size(const xrt_tensor_info *tensor) {
  return tensor->element_count * xrt_type_size(tensor->type);
}

static size_t array_offset(const staged_buffer *buffer) {
  return buffer->offset + (buffer->tensor.is_plain ? 0 : xrt_align_up(buffer->tensor.size, ARRAY_ALIGNMENT));
}

static xrt_status plan_staging(xrt_decoder *decoder, const xrt_call *call, host_call *host) {
  host->buffers = XRT_NEW(decoder->arena, staged_buffer, call->operand_count + call->result_count);
  if (!host->buffers) return xrt_fail_memory(decoder->error);
  staged_buffer *buffer = host->buffers;
  for (size_t i = 0; i < call->operand_count + call->result_count; i++) {
    const xrt_shape *shape = &call->operands[i].shape;
    if (shape->type == XRT_TYPE_TOKEN) continue;
    buffer->slice = call->operands[i].slice;
    buffer->tensor =
        (xrt_tensor_info){.type = shape->type,
                          .element_bits = shape->element_bits,
                          .rank = shape->rank,
                          .dimensions = shape->dimensions,
                          .minor_to_major = shape->minor_to_major,
                          .element_count = shape->element_count,
                          .size = shape->size,
                          .is_plain = xrt_shape_is_row_major(shape) && xrt_type_bits(shape->type) >= 8};
    buffer->offset = host->staging_size;
    host->staging_size = xrt_align_up(array_offset(buffer) + array_size(&buffer->tensor), ARRAY_ALIGNMENT);
    if (host->staging_size > (size_t)XRT_MAX_BYTES) return xrt_malformed(decoder, "its arrays are too large");
    ++*(i < call->operand_count ? &host->argument_count : &host->result_count);
    buffer++;
  }
  return XRT_OK;
}

static xrt_status prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                          void **out_state) {
  const host_call *host = thunk->data;
  size_t count = host->argument_count + host->result_count;
  XRT_THUNK_STATE(preparer, out_state, host_arrays, state);
  state->arrays = XRT_NEW(&preparer->scope->arena, xrt_array, count);
  state->data = XRT_NEW(&preparer->scope->arena, void *, count);
  if (!state->arrays || !state->data) return xrt_fail_memory(preparer->error);
  CUdeviceptr staging;
  XRT_TRY(xrt_scope_allocate(preparer->scope, XRT_MEMORY_PINNED_HOST, XRT_MAX(host->staging_size, 1),
                             &staging, preparer->error));
  state->staging = xrt_pointer(staging);
  for (size_t i = 0; i < count; i++) {
    const xrt_tensor_info *tensor = &host->buffers[i].tensor;
    state->data[i] = state->staging + array_offset(&host->buffers[i]);
    state->arrays[i] =
        (xrt_array){"", tensor->type, tensor->rank, tensor->dimensions, state->data[i], array_size(tensor)};
  }
  return XRT_OK;
}

/* Either side may be in pinned memory. */
static xrt_status copy(xrt_run *run, CUdeviceptr to, CUdeviceptr from, size_t size) {
  return size ? XRT_CUDA(run->cuda, run->error, cuMemcpyAsync, to, from, size, run->stream) : XRT_OK;
}

/* The wait also lets the previous call's results leave the staging memory. */
static xrt_status fetch_arguments(xrt_run *run, const host_call *host, const host_arrays *state) {
  for (size_t i = 0; i < host->argument_count; i++) {
    const staged_buffer *buffer = &host->buffers[i];
    XRT_TRY(copy(run, (uintptr_t)state->staging + buffer->offset, xrt_address(run, buffer->slice),
                 buffer->tensor.size));
  }
  XRT_TRY(xrt_run_synchronize(run));
  for (size_t i = 0; i < host->argument_count; i++) {
    const staged_buffer *buffer = &host->buffers[i];
    if (buffer->tensor.is_plain) continue;
    xrt_tensor_unpack(&buffer->tensor, state->staging + buffer->offset, state->data[i]);
  }
  return XRT_OK;
}

static xrt_status send_results(xrt_run *run, const host_call *host, const host_arrays *state) {
  for (size_t i = host->argument_count; i < host->argument_count + host->result_count; i++) {
    const staged_buffer *buffer = &host->buffers[i];
    uint8_t *bytes = state->staging + buffer->offset;
    if (!buffer->tensor.is_plain) xrt_tensor_pack(&buffer->tensor, state->data[i], bytes);
    XRT_TRY(copy(run, xrt_address(run, buffer->slice), (uintptr_t)bytes, buffer->tensor.size));
  }
  return XRT_OK;
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const host_call *host = thunk->data;
  const host_arrays *state = xrt_prepared(run, thunk);
  XRT_TRY(fetch_arguments(run, host, state));
  if (host->format) {
    char line[XRT_LINE_BYTES];
    xrt_line_format(line, host->format, state->arrays, host->argument_count);
    ((xrt_printer *)host->handler.function)(host->handler.user, line);
    return XRT_OK;
  }
  xrt_callback_call call = {.index = host->index,
                            .argument_count = host->argument_count,
                            .result_count = host->result_count,
                            .arguments = state->arrays,
                            .results = state->arrays + host->argument_count,
                            .result_data = state->data + host->argument_count};
  xrt_error failure = {.message = "it gave no reason"};
  if (!((xrt_callback *)host->handler.function)(host->handler.user, &call, &failure)) {
    return xrt_fail(run->error, XRT_ABORTED, "callback %" PRIu64 " failed: %.900s", host->index,
                    failure.message);
  }
  return send_results(run, host, state);
}

static void call_the_host(xrt_thunk *thunk, const char *reason) {
  static const xrt_thunk_kind kind = {.name = XRT_CUSTOM_CALL, .prepare = prepare, .enqueue = enqueue};
  thunk->kind = &kind;
  thunk->traits |= XRT_THUNK_ORDERED;
  thunk->host_reason = reason;
}

static xrt_handler find_printer(const xrt_decoder *decoder) {
  return xrt_registry_find(decoder->registry, XRT_HANDLER_PRINTER, xrt_bytes_of(""));
}

xrt_status xrt_decode_print_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_call *call) {
  XRT_THUNK_DATA(decoder, thunk, host_call, host);
  XRT_TRY(xrt_attribute_text(decoder, call, "format", &host->format));
  host->handler = find_printer(decoder);
  if (host->handler.function) call_the_host(thunk, "prints arrays");
  return plan_staging(decoder, call, host);
}

xrt_status xrt_decode_python_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_call *call) {
  XRT_THUNK_DATA(decoder, thunk, host_call, host);
  int64_t index;
  XRT_TRY(xrt_attribute_integer(decoder, call, "index", &index));
  XRT_TRY(xrt_decode_detail(decoder, "%s, callback %" PRId64, call->target, index));
  XRT_TRY(plan_staging(decoder, call, host));
  call_the_host(thunk, "calls back into the application");
  host->index = (uint64_t)index;
  host->handler = xrt_registry_find_callback(decoder->registry, host->index);
  if (host->handler.function) return XRT_OK;
  host->handler = find_printer(decoder);
  if (host->handler.function && !host->result_count) {
    host->format = xrt_arena_format(decoder->arena, "callback %" PRId64 ":", index);
    return host->format ? XRT_OK : xrt_fail_memory(decoder->error);
  }
  return xrt_decode_missing(decoder,
                            "Python callback %" PRId64
                            ": bind a C function to it, with --ffi "
                            "LIBRARY:callback.%" PRId64 "=SYMBOL or xrt_registry_add_callback",
                            index, index);
}
