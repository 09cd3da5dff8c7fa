#include "thunks/support/staging/operands.h"

static xrt_status decode_buffer(xrt_decoder *decoder, xrt_bytes bytes, xrt_access access,
                                xrt_operand *buffer) {
  if (bytes.data) XRT_TRY(xrt_decode_shaped(decoder, bytes, access, &buffer->slice, &buffer->shape));
  if (buffer->shape.is_tuple) return xrt_malformed(decoder, "one of its buffers is a tuple");
  if (!bytes.data || buffer->shape.type == XRT_TYPE_TOKEN) {
    *buffer = (xrt_operand){.shape.type = XRT_TYPE_TOKEN};
  }
  return XRT_OK;
}

xrt_status xrt_decode_operands(xrt_decoder *decoder, xrt_pb_list operands, xrt_pb_list results,
                               const xrt_operand **out_buffers) {
  xrt_operand *buffers = XRT_NEW(decoder->arena, xrt_operand, operands.count + results.count);
  if (!buffers) return xrt_fail_memory(decoder->error);
  *out_buffers = buffers;
  for (size_t i = 0; i < operands.count; i++) {
    XRT_TRY(decode_buffer(decoder, operands.items[i], XRT_READ, buffers++));
  }
  for (size_t i = 0; i < results.count; i++) {
    XRT_TRY(decode_buffer(decoder, results.items[i], XRT_WRITE, buffers++));
  }
  return XRT_OK;
}
