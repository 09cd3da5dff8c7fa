#include "runtime/formats/literal.h"

#include <pb_decode.h>

#include "proto/hlo.pb.h"
#include "runtime/formats/message.h"

static xrt_bytes elements_of(const xla_LiteralProto *proto, xrt_type type) {
  const xrt_bytes by_type[] = {
      [XRT_TYPE_PRED] = proto->preds,
      [XRT_TYPE_S8] = proto->s8s,
      [XRT_TYPE_S16] = proto->s16s,
      [XRT_TYPE_S32] = proto->s32s,
      [XRT_TYPE_S64] = proto->s64s,
      [XRT_TYPE_U8] = proto->u8s,
      [XRT_TYPE_U16] = proto->u16s,
      [XRT_TYPE_U32] = proto->u32s,
      [XRT_TYPE_U64] = proto->u64s,
      [XRT_TYPE_F16] = proto->f16s,
      [XRT_TYPE_F32] = proto->f32s,
      [XRT_TYPE_F64] = proto->f64s,
      [XRT_TYPE_C64] = proto->c64s,
      [XRT_TYPE_BF16] = proto->bf16s,
      [XRT_TYPE_C128] = proto->c128s,
      [XRT_TYPE_F8E5M2] = proto->f8e5m2s,
      [XRT_TYPE_F8E4M3FN] = proto->f8e4m3fns,
      [XRT_TYPE_S4] = proto->s4s,
      [XRT_TYPE_U4] = proto->u4s,
      [XRT_TYPE_F8E4M3B11FNUZ] = proto->f8e4m3b11fnuzs,
      [XRT_TYPE_F8E5M2FNUZ] = proto->f8e5m2fnuzs,
      [XRT_TYPE_F8E4M3FNUZ] = proto->f8e4m3fnuzs,
      [XRT_TYPE_S2] = proto->s2s,
      [XRT_TYPE_U2] = proto->u2s,
      [XRT_TYPE_F8E4M3] = proto->f8e4m3s,
      [XRT_TYPE_F8E3M4] = proto->f8e3m4s,
      [XRT_TYPE_S1] = proto->s1s,
      [XRT_TYPE_U1] = proto->u1s,
      [XRT_TYPE_F4E2M1FN] = proto->f4e2m1fns,
      [XRT_TYPE_F8E8M0FNU] = proto->f8e8m0fnus,
      [XRT_TYPE_F6E3M2FN] = proto->f6e3m2fns,
      [XRT_TYPE_F6E2M3FN] = proto->f6e2m3fns,
  };
  return (size_t)type < XRT_COUNT(by_type) ? by_type[type] : (xrt_bytes){0};
}

static xrt_status fail_count(const xrt_shape *shape, xrt_error *error) {
  return xrt_fail(error, XRT_MALFORMED, "a literal does not hold the %llu elements of its shape",
                  (unsigned long long)shape->element_count);
}

static xrt_status expand_varints(xrt_arena *arena, const xrt_shape *shape, xrt_bytes *elements,
                                 xrt_error *error) {
  if (shape->element_count > elements->size) return fail_count(shape, error);
  size_t width = xrt_type_size(shape->type);
  uint8_t *expanded = xrt_arena_allocate(arena, shape->element_count, width);
  if (!expanded) return xrt_fail_memory(error);
  pb_istream_t input = pb_istream_from_buffer(elements->data, elements->size);
  for (size_t i = 0; i < shape->element_count; i++) {
    uint64_t value;
    if (!pb_decode_varint(&input, &value)) return fail_count(shape, error);
    memcpy(expanded + i * width, &value, width);
  }
  if (input.bytes_left) return fail_count(shape, error);
  *elements = (xrt_bytes){expanded, shape->element_count * width};
  return XRT_OK;
}

xrt_status xrt_literal_decode(xrt_arena *arena, xrt_bytes bytes, xrt_shape *out_shape,
                              xrt_bytes *out_elements, xrt_error *error) {
  xla_LiteralProto proto = {0};
  XRT_TRY(XRT_PB_DECODE(arena, bytes, xla_LiteralProto, &proto, error));
  XRT_TRY(xrt_shape_decode(arena, proto.shape, out_shape, error));
  xrt_type type = out_shape->type;
  if (out_shape->is_tuple) return xrt_fail(error, XRT_UNSUPPORTED, "tuple literals are not supported");
  *out_elements = elements_of(&proto, type);
  if (type == XRT_TYPE_S32 || type == XRT_TYPE_S64 || type == XRT_TYPE_U32 || type == XRT_TYPE_U64) {
    return expand_varints(arena, out_shape, out_elements, error);
  }
  bool is_whole = out_elements->size == out_shape->element_count * xrt_type_size(type);
  return is_whole ? XRT_OK : fail_count(out_shape, error);
}
