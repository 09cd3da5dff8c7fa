#include "thunks/blas/operand.h"

xrt_status xrt_decode_operand(xrt_decoder *decoder, xrt_bytes bytes, xrt_access access, uint64_t size,
                              xrt_type type, const char *what, xrt_slice *out_slice) {
  if (!bytes.data) return xrt_malformed(decoder, "%s is missing", what);
  XRT_TRY(xrt_decode_unused_slice(decoder, bytes, out_slice, NULL));
  out_slice->type = type;
  XRT_TRY(xrt_decode_use(decoder, *out_slice, access));
  XRT_TRY(xrt_decode_require(decoder, *out_slice, size, what));
  if (size && xrt_decode_alignment_of(decoder, *out_slice) < xrt_type_size(type)) {
    return xrt_malformed(decoder, "%s is not aligned for %s elements", what, xrt_type_name(type));
  }
  return XRT_OK;
}

xrt_status xrt_decode_operand_shape(xrt_decoder *decoder, xrt_bytes bytes, const char *what,
                                    xrt_shape *out_shape) {
  if (!bytes.size) return xrt_malformed(decoder, "%s has no shape", what);
  XRT_TRY(xrt_shape_decode(decoder->arena, bytes, out_shape, decoder->error));
  if (out_shape->is_tuple || out_shape->element_bits < 8) {
    return xrt_malformed(decoder, "%s is not an array that a library can take", what);
  }
  return XRT_OK;
}

xrt_status xrt_decode_shaped_operand(xrt_decoder *decoder, xrt_bytes bytes, xrt_access access,
                                     const char *what, xrt_slice *out_slice, xrt_shape *out_shape) {
  xrt_bytes shape = {0};
  XRT_TRY(xrt_decode_unused_slice(decoder, bytes, out_slice, &shape));
  XRT_TRY(xrt_decode_operand_shape(decoder, shape, what, out_shape));
  return xrt_decode_operand(decoder, bytes, access, out_shape->size, out_shape->type, what, out_slice);
}
