#include "emulator/ptx/types.h"

#include <math.h>

const ptx_type_traits ptx_types[TYPE_COUNT] = {
    [TYPE_NONE] = {""},
    [TYPE_PRED] = {"pred", 32},
    [TYPE_B1] = {"b1", 1},
    [TYPE_B8] = {"b8", 8},
    [TYPE_B16] = {"b16", 16},
    [TYPE_B32] = {"b32", 32},
    [TYPE_B64] = {"b64", 64},
    [TYPE_B128] = {"b128", 128, .half = TYPE_B64},
    [TYPE_U2] = {"u2", 2},
    [TYPE_U4] = {"u4", 4},
    [TYPE_U8] = {"u8", 8},
    [TYPE_U16] = {"u16", 16},
    [TYPE_U32] = {"u32", 32},
    [TYPE_U64] = {"u64", 64},
    [TYPE_U16X2] = {"u16x2", 32, .half = TYPE_U16},
    [TYPE_S2] = {"s2", 2},
    [TYPE_S4] = {"s4", 4},
    [TYPE_S8] = {"s8", 8},
    [TYPE_S16] = {"s16", 16},
    [TYPE_S32] = {"s32", 32},
    [TYPE_S64] = {"s64", 64},
    [TYPE_S16X2] = {"s16x2", 32, .half = TYPE_S16},
    [TYPE_F16] = {"f16", 16, 5, 10},
    [TYPE_BF16] = {"bf16", 16, 8, 7},
    [TYPE_TF32] = {"tf32", 32, 8, 10},
    [TYPE_F32] = {"f32", 32, 8, 23},
    [TYPE_F64] = {"f64", 64, 11, 52},
    [TYPE_F16X2] = {"f16x2", 32, .half = TYPE_F16},
    [TYPE_BF16X2] = {"bf16x2", 32, .half = TYPE_BF16},
    [TYPE_F32X2] = {"f32x2", 64, .half = TYPE_F32},
    [TYPE_E4M3] = {"e4m3", 8, 4, 3},
    [TYPE_E5M2] = {"e5m2", 8, 5, 2},
    [TYPE_E2M3] = {"e2m3", 8, 2, 3},
    [TYPE_E3M2] = {"e3m2", 8, 3, 2},
    [TYPE_E2M1] = {"e2m1", 4, 2, 1},
    [TYPE_UE8M0] = {"ue8m0", 8, 8, 0},
    [TYPE_E4M3X2] = {"e4m3x2", 16, .half = TYPE_E4M3},
    [TYPE_E5M2X2] = {"e5m2x2", 16, .half = TYPE_E5M2},
    [TYPE_E2M3X2] = {"e2m3x2", 16, .half = TYPE_E2M3},
    [TYPE_E3M2X2] = {"e3m2x2", 16, .half = TYPE_E3M2},
    [TYPE_E2M1X2] = {"e2m1x2", 8, .half = TYPE_E2M1},
    [TYPE_UE8M0X2] = {"ue8m0x2", 16, .half = TYPE_UE8M0},
};

enum { TF32_PADDING = 13 };

ptx_type ptx_type_named(ptx_text name) {
  for (ptx_type type = TYPE_PRED; type < TYPE_COUNT; type++) {
    if (text_is(name, ptx_types[type].name)) return type;
  }
  return TYPE_NONE;
}

static bool has_infinity(ptx_type type) {
  return ptx_types[type].exponent_bits >= 5;
}

static unsigned magnitude_bits(ptx_type type) {
  return ptx_types[type].exponent_bits + ptx_types[type].mantissa_bits;
}

static int exponent_bias(ptx_type type) {
  return (1 << (ptx_types[type].exponent_bits - 1)) - 1;
}

static uint64_t largest_finite(ptx_type type) {
  const uint64_t ones = low_bits(magnitude_bits(type));
  if (has_infinity(type)) return ones - ((uint64_t)1 << ptx_types[type].mantissa_bits);
  return type == TYPE_E4M3 ? ones - 1 : ones;
}

static double power_of_two(int exponent) {
  return f64_from_bits((uint64_t)(exponent + 1023) << 52);
}

double ptx_float_decode(uint64_t bits, ptx_type type) {
  if (type == TYPE_F64) return f64_from_bits(bits);
  if (type == TYPE_UE8M0) return (bits & 0xff) == 0xff ? NAN : power_of_two((int)(bits & 0xff) - 127);
  if (type == TYPE_TF32) bits >>= TF32_PADDING;
  const int mantissa_bits = ptx_types[type].mantissa_bits;
  const uint64_t magnitude = bits & low_bits(magnitude_bits(type));
  const int exponent = (int)(magnitude >> mantissa_bits);
  const uint64_t significand = (magnitude & low_bits(mantissa_bits)) | (uint64_t)(exponent > 0)
                                                                           << mantissa_bits;
  double value =
      (double)significand * power_of_two((exponent ? exponent : 1) - exponent_bias(type) - mantissa_bits);
  if (magnitude > largest_finite(type)) {
    value = has_infinity(type) && magnitude == largest_finite(type) + 1 ? INFINITY : NAN;
  }
  return bits >> magnitude_bits(type) & 1 ? -value : value;
}

/* The encoding of a magnitude, as if exponents had no upper limit. `rounding` is never ROUND_DOWN. */
static uint64_t round_magnitude(double magnitude, ptx_type type, ptx_rounding rounding) {
  const int mantissa_bits = ptx_types[type].mantissa_bits, lowest = 1 - exponent_bias(type);
  int exponent = (int)(f64_bits(magnitude) >> 52) - 1023;
  if (exponent < lowest) exponent = lowest;
  const double scaled = magnitude * power_of_two(mantissa_bits - exponent);
  uint64_t whole = (uint64_t)scaled;
  const double rest = scaled - (double)whole;
  if (rounding == ROUND_NEAREST) whole += rest > 0.5 || (rest == 0.5 && whole & 1);
  if (rounding == ROUND_AWAY) whole += rest >= 0.5;
  if (rounding == ROUND_UP) whole += rest > 0;
  return ((uint64_t)(exponent - lowest) << mantissa_bits) + whole;
}

static uint64_t encode_exponent(double value, ptx_rounding rounding, bool finite) {
  if (isnan(value)) return 0xff;
  const uint64_t bits = f64_bits(fabs(value));
  const int exponent = (int)(bits >> 52) - 1023 + 127 + (rounding == ROUND_UP && bits << 12);
  return exponent < 0 ? 0 : exponent < 0xff ? exponent : 0xff - finite;
}

uint64_t ptx_float_encode(double value, ptx_type type, ptx_rounding rounding, bool finite) {
  if (type == TYPE_F64) return f64_bits(value);
  if (type == TYPE_UE8M0) return encode_exponent(value, rounding, finite);
  const unsigned padding = type == TYPE_TF32 ? TF32_PADDING : 0;
  if (isnan(value)) return low_bits(magnitude_bits(type)) << padding;
  const bool negative = signbit(value);
  if (rounding == ROUND_DOWN || rounding == ROUND_UP) {
    rounding = negative == (rounding == ROUND_DOWN) ? ROUND_UP : ROUND_ZERO;
  }
  uint64_t bits = fabs(value) < 0x1p200 ? round_magnitude(fabs(value), type, rounding) : UINT64_MAX;
  if (bits > largest_finite(type)) {
    const bool stays_finite = finite || !has_infinity(type) || (rounding == ROUND_ZERO && !isinf(value));
    bits = largest_finite(type) + !stays_finite;
  }
  return (bits | (uint64_t)negative << magnitude_bits(type)) << padding;
}
