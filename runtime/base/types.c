#include "runtime/base/types.h"

#include "runtime/base/bytes.h"

static const struct {
  const char *name;
  uint32_t bits;
  xrt_float_format format;
} types[] = {
    [XRT_TYPE_PRED] = {"pred", 8},
    [XRT_TYPE_S8] = {"s8", 8},
    [XRT_TYPE_S16] = {"s16", 16},
    [XRT_TYPE_S32] = {"s32", 32},
    [XRT_TYPE_S64] = {"s64", 64},
    [XRT_TYPE_U8] = {"u8", 8},
    [XRT_TYPE_U16] = {"u16", 16},
    [XRT_TYPE_U32] = {"u32", 32},
    [XRT_TYPE_U64] = {"u64", 64},
    [XRT_TYPE_F16] = {"f16", 16, {5, 10, 15, XRT_FLOAT_IEEE}},
    [XRT_TYPE_F32] = {"f32", 32, {8, 23, 127, XRT_FLOAT_IEEE}},
    [XRT_TYPE_F64] = {"f64", 64, {11, 52, 1023, XRT_FLOAT_IEEE}},
    [XRT_TYPE_C64] = {"c64", 64, {8, 23, 127, XRT_FLOAT_IEEE}},
    [XRT_TYPE_BF16] = {"bf16", 16, {8, 7, 127, XRT_FLOAT_IEEE}},
    [XRT_TYPE_TOKEN] = {"token", 0},
    [XRT_TYPE_C128] = {"c128", 128, {11, 52, 1023, XRT_FLOAT_IEEE}},
    [XRT_TYPE_F8E5M2] = {"f8e5m2", 8, {5, 2, 15, XRT_FLOAT_IEEE}},
    [XRT_TYPE_F8E4M3FN] = {"f8e4m3fn", 8, {4, 3, 7, XRT_FLOAT_NAN_IS_ONES}},
    [XRT_TYPE_S4] = {"s4", 4},
    [XRT_TYPE_U4] = {"u4", 4},
    [XRT_TYPE_F8E4M3B11FNUZ] = {"f8e4m3b11fnuz", 8, {4, 3, 11, XRT_FLOAT_NAN_IS_NEGATIVE_ZERO}},
    [XRT_TYPE_F8E5M2FNUZ] = {"f8e5m2fnuz", 8, {5, 2, 16, XRT_FLOAT_NAN_IS_NEGATIVE_ZERO}},
    [XRT_TYPE_F8E4M3FNUZ] = {"f8e4m3fnuz", 8, {4, 3, 8, XRT_FLOAT_NAN_IS_NEGATIVE_ZERO}},
    [XRT_TYPE_S2] = {"s2", 2},
    [XRT_TYPE_U2] = {"u2", 2},
    [XRT_TYPE_F8E4M3] = {"f8e4m3", 8, {4, 3, 7, XRT_FLOAT_IEEE}},
    [XRT_TYPE_F8E3M4] = {"f8e3m4", 8, {3, 4, 3, XRT_FLOAT_IEEE}},
    [XRT_TYPE_S1] = {"s1", 1},
    [XRT_TYPE_U1] = {"u1", 1},
    [XRT_TYPE_F4E2M1FN] = {"f4e2m1fn", 4, {2, 1, 1, XRT_FLOAT_FINITE}},
    [XRT_TYPE_F8E8M0FNU] = {"f8e8m0fnu", 8, {8, 0, 127, XRT_FLOAT_NAN_IS_ONES}},
    [XRT_TYPE_F6E3M2FN] = {"f6e3m2fn", 6, {3, 2, 3, XRT_FLOAT_FINITE}},
    [XRT_TYPE_F6E2M3FN] = {"f6e2m3fn", 6, {2, 3, 1, XRT_FLOAT_FINITE}},
};

const char *xrt_type_name(xrt_type type) {
  return (size_t)type < XRT_COUNT(types) ? types[type].name : NULL;
}

const xrt_float_format *xrt_type_float_format(xrt_type type) {
  return (size_t)type < XRT_COUNT(types) && types[type].format.exponent_bits ? &types[type].format : NULL;
}

uint32_t xrt_type_bits(xrt_type type) {
  return (size_t)type < XRT_COUNT(types) ? types[type].bits : 0;
}

size_t xrt_type_size(xrt_type type) {
  return (xrt_type_bits(type) + 7) / 8;
}

xrt_type xrt_type_named(const char *name) {
  for (size_t type = 0; type < XRT_COUNT(types); type++) {
    if (types[type].name && strcmp(types[type].name, name) == 0) return (xrt_type)type;
  }
  return XRT_TYPE_INVALID;
}

xrt_status xrt_type_check_values(xrt_type type, const void *array, size_t size, const char *role,
                                 const char *name, xrt_error *error) {
  uint32_t bits = type == XRT_TYPE_PRED ? 1 : xrt_type_bits(type);
  if (bits == 0 || bits >= 8) return XRT_OK;
  /* Adding half the range moves a signed type's values to those from 0 up. */
  int bias = xrt_type_is_narrow_signed(type) ? 1 << bits >> 1 : 0;
  const uint8_t *bytes = array;
  for (size_t i = 0; i < size; i++) {
    if ((uint8_t)(bytes[i] + bias) >> bits == 0) continue;
    return xrt_fail(error, XRT_INVALID_ARGUMENT,
                    "%s %.120s has %d at element %zu, which does not fit %s: its bytes run from %d to %d",
                    role, name, bias ? (int8_t)bytes[i] : bytes[i], i, xrt_type_name(type), -bias,
                    (1 << bits) - 1 - bias);
  }
  return XRT_OK;
}
