#include "thunks/custom_call/call.h"

#include <inttypes.h>

static xrt_status decode_buffer(xrt_decoder *decoder, xrt_bytes bytes, xrt_access access,
                                xrt_operand *buffer) {
  if (bytes.data) XRT_TRY(xrt_decode_shaped(decoder, bytes, access, &buffer->slice, &buffer->shape));
  if (buffer->shape.is_tuple) return xrt_malformed(decoder, "one of its buffers is a tuple");
  if (!bytes.data || buffer->shape.type == XRT_TYPE_TOKEN) {
    *buffer = (xrt_operand){.shape.type = XRT_TYPE_TOKEN};
  }
  return XRT_OK;
}

xrt_status xrt_call_decode_buffers(xrt_decoder *decoder, xrt_pb_list operands, xrt_pb_list results,
                                   xrt_custom_call *call) {
  xrt_operand *buffers = XRT_NEW(decoder->arena, xrt_operand, operands.count + results.count);
  if (!buffers) return xrt_fail_memory(decoder->error);
  call->operands = buffers;
  call->operand_count = operands.count;
  call->results = buffers + operands.count;
  call->result_count = results.count;
  for (size_t i = 0; i < operands.count; i++) {
    XRT_TRY(decode_buffer(decoder, operands.items[i], XRT_READ, buffers++));
  }
  for (size_t i = 0; i < results.count; i++) {
    XRT_TRY(decode_buffer(decoder, results.items[i], XRT_WRITE, buffers++));
  }
  return XRT_OK;
}

xrt_status xrt_call_require_counts(xrt_decoder *decoder, const xrt_custom_call *call, size_t operands,
                                   size_t results) {
  if (call->operand_count == operands && call->result_count == results) return XRT_OK;
  return xrt_malformed(decoder, "it has %zu operands and %zu results, where %s takes %zu and %zu",
                       call->operand_count, call->result_count, call->target, operands, results);
}

xrt_status xrt_call_require(xrt_decoder *decoder, const xrt_operand *buffer, xrt_type type, uint64_t elements,
                            const char *what) {
  const xrt_shape *shape = &buffer->shape;
  if (shape->type != type || shape->element_count != elements) {
    return xrt_malformed(decoder, "its %s has %" PRIu64 " elements of %s, not %" PRIu64 " of %s", what,
                         shape->element_count, xrt_type_name(shape->type), elements, xrt_type_name(type));
  }
  return xrt_call_require_slice(decoder, buffer->slice, elements, xrt_type_size(type), what);
}

xrt_status xrt_call_require_slice(xrt_decoder *decoder, xrt_slice slice, uint64_t elements,
                                  size_t element_size, const char *what) {
  if (elements && element_size && xrt_decode_alignment_of(decoder, slice) % element_size) {
    return xrt_malformed(decoder, "its %s is misaligned", what);
  }
  return xrt_decode_require(decoder, slice, elements * element_size, what);
}

xrt_status xrt_call_split_batch(xrt_decoder *decoder, const xrt_operand *buffer, size_t rank, int *out_batch,
                                int *out_dimensions) {
  const xrt_shape *shape = &buffer->shape;
  if (shape->rank < rank) return xrt_malformed(decoder, "a buffer has fewer than %zu dimensions", rank);
  size_t leading = shape->rank - rank;
  *out_batch = 1;
  for (size_t i = 0; i < shape->rank; i++) {
    int *product = i < leading ? out_batch : &out_dimensions[i - leading];
    if (__builtin_mul_overflow(i < leading ? *out_batch : 1, shape->dimensions[i], product)) {
      return xrt_malformed(decoder, "a buffer's dimensions do not fit 31 bits");
    }
  }
  return XRT_OK;
}
