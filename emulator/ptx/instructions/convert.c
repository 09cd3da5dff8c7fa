/* cvt. The common conversions have loops of their own; all others go through f64. */
#include <math.h>

#include "emulator/ptx/instructions/lanewise.h"

static ALWAYS_INLINE u32 f16_from_f32(u32 bits) {
  const u32 magnitude = bits & INT32_MAX;
  const u32 normal = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
  const u32 subnormal = f32_bits(f32_from_bits(magnitude) + 0.5f) - 0x3f000000;
  const u32 finite = magnitude < 0x38800000 ? subnormal : normal < 0x7c00 ? normal : 0x7c00;
  return magnitude > 0x7f800000 ? 0x7fff : finite | (bits >> 16 & 0x8000);
}

/* Rounds to odd, so that rounding again to a narrow type is exact. */
static double f64_from_integer(u64 bits, bool is_signed) {
  const bool negative = is_signed && bits >> 63;
  u64 magnitude = negative ? -bits : bits;
  if (magnitude >> 53) magnitude = (magnitude & ~(u64)0x7ff) | (magnitude & 0x7ff ? 0x800 : 0);
  return negative ? -(double)magnitude : (double)magnitude;
}

/* `value` is whole. NaN gives zero, unless 64 bits are involved (the instruction's flags). */
static u64 integer_from_f64(double value, const ptx_instruction *in) {
  const unsigned bits = type_bits(in->type), magnitude_bits = bits - type_is_signed(in->type);
  const double limit = f64_from_bits((u64)(1023 + magnitude_bits) << 52);
  if (isnan(value) && !in->flags) return 0;
  if (isnan(value)) return type_is_signed(in->type) ? ~low_bits(bits - 1) : (u64)1 << (bits - 1);
  if (value >= limit) return low_bits(magnitude_bits);
  if (!type_is_signed(in->type)) return value > 0 ? (u64)value : 0;
  return (u64)(s64)(value < -limit ? -limit : value);
}

static ALWAYS_INLINE s32 s32_from_f32(float value) {
  const float in_range = fabsf(value) < 0x1p31f ? value : 0;
  return value >= 0x1p31f ? INT32_MAX : value <= -0x1p31f ? INT32_MIN : (s32)in_range;
}

static ALWAYS_INLINE bool is_nan_32(u32 bits) {
  return (bits & INT32_MAX) > 0x7f800000;
}

HOT UNARY(widen_f16, float, u32, f32_from_f16(a))
HOT UNARY(widen_bf16, u32, u32, a << 16)
UNARY(widen_any, float, u32, ptx_float_decode(a, in->type))
UNARY(widen_f32, double, float, a)
HOT UNARY(narrow_to_f16, u32, u32, f16_from_f32(a))
HOT UNARY(narrow_to_bf16, u32, u32, is_nan_32(a) ? 0x7fff : (a + 0x7fff + (a >> 16 & 1)) >> 16)
HOT UNARY(narrow_to_tf32, u32, u32, (is_nan_32(a) ? F32_NAN : a + 0x1000) & ~0x1fffu)
UNARY(narrow_f64, float, double, a)
UNARY(narrow_any, u32, double, ptx_float_encode(a, in->type, in->operation, in->flags))
HOT UNARY(f32_from_s32, float, s32, a)
UNARY(f32_from_u32, float, u32, (s64)a)
UNARY(f64_from_any, double, u64, f64_from_integer(a, type_is_signed(in->type)))
UNARY(f64_from_s64, double, s64, a)
/* Two exact halves and one rounding, which is right in every mode. */
UNARY(f64_from_u64, double, u64, (double)(s64)(a >> 32) * 0x1p32 + (double)(s64)(a & UINT32_MAX))
HOT UNARY(truncate_to_s32, s32, float, s32_from_f32(a))
UNARY(truncate_to_any, u64, double, integer_from_f64(trunc(a), in))
HOT UNARY(whole_f32, float, float, rintf(a))
HOT UNARY(floor_f32, float, float, floorf(a))
HOT UNARY(ceil_f32, float, float, ceilf(a))
HOT UNARY(trunc_f32, float, float, truncf(a))
UNARY(whole_f64, double, double, rint(a))
UNARY(floor_f64, double, double, floor(a))
UNARY(ceil_f64, double, double, ceil(a))
UNARY(trunc_f64, double, double, trunc(a))

static ptx_value convert_with(ptx_decoder *d, ptx_handler *run, ptx_type result_type, ptx_value a,
                              ptx_type type, bool flag) {
  const ptx_value result = COMPUTE(d, run, result_type, a);
  ptx_last_instruction(d)->type = type;
  ptx_last_instruction(d)->flags = flag;
  return result;
}

static ptx_value as_f64(ptx_decoder *d, ptx_value a) {
  return ptx_is_wide(d, a) ? a : COMPUTE(d, widen_f32, TYPE_F64, a);
}

ptx_value ptx_widen(ptx_decoder *d, ptx_value a, ptx_type from) {
  if (from == TYPE_F32 || from == TYPE_F64) return a;
  return convert_with(d,
                      from == TYPE_F16    ? widen_f16
                      : from == TYPE_BF16 ? widen_bf16
                                          : widen_any,
                      TYPE_F32, a, from, false);
}

ptx_value ptx_narrow(ptx_decoder *d, ptx_value a, ptx_type to, ptx_rounding rounding, bool finite) {
  if (to == TYPE_F64) return as_f64(d, a);
  if (!ptx_is_wide(d, a) && !finite) {
    if (to == TYPE_F32) return a;
    if (to == TYPE_F16 && rounding == ROUND_NEAREST) return COMPUTE(d, narrow_to_f16, to, a);
    if (to == TYPE_BF16 && rounding == ROUND_NEAREST) return COMPUTE(d, narrow_to_bf16, to, a);
    if (to == TYPE_TF32 && rounding == ROUND_AWAY) return COMPUTE(d, narrow_to_tf32, to, a);
  }
  if (to == TYPE_F32 && rounding == ROUND_NEAREST && !finite) return COMPUTE(d, narrow_f64, to, a);
  const ptx_value result = convert_with(d, narrow_any, to, as_f64(d, a), to, finite);
  ptx_last_instruction(d)->operation = rounding;
  return result;
}

typedef struct {
  ptx_type to, from; /* of single elements */
  ptx_rounding rounding;
  bool to_whole, flushes, saturates, rectifies, finite;
} conversion;

static ptx_value integer_to_integer(ptx_decoder *d, const conversion *c, ptx_value a) {
  if (!c->saturates && type_bits(c->to) <= type_bits(c->from) && type_bits(c->from) <= 32) return a;
  if (c->saturates) a = ptx_clamp(d, ptx_resize(d, a, c->from, c->from), c->from, c->to);
  return ptx_resize(d, a, c->from, c->to);
}

/* Exact, or rounded in such a way that narrowing to the destination gives the right result. */
static ptx_value integer_to_float(ptx_decoder *d, const conversion *c, ptx_value a) {
  const bool is_signed = type_is_signed(c->from);
  if (c->to != TYPE_F64 && (type_bits(c->from) < 32 || (type_bits(c->from) == 32 && c->to == TYPE_F32))) {
    a = ptx_resize(d, a, c->from, TYPE_B32);
    if (c->from != TYPE_U32 || c->rounding == ROUND_NEAREST) {
      a = COMPUTE(d, c->from == TYPE_U32 ? f32_from_u32 : f32_from_s32, TYPE_F32, a);
      ptx_set_rounding(d, c->rounding);
      return a;
    }
  }
  a = ptx_resize(d, a, c->from, TYPE_B64);
  if (c->to != TYPE_F64) return convert_with(d, f64_from_any, TYPE_F64, a, c->from, false);
  a = COMPUTE(d, is_signed ? f64_from_s64 : f64_from_u64, TYPE_F64, a);
  ptx_set_rounding(d, c->rounding);
  return a;
}

static ptx_value read_float(ptx_decoder *d, const conversion *c, ptx_value a) {
  ptx_handler *const rounders[][2] = {
      {whole_f32, whole_f64}, {trunc_f32, trunc_f64}, {floor_f32, floor_f64}, {ceil_f32, ceil_f64}};
  a = ptx_widen(d, c->flushes && c->from == TYPE_F32 ? ptx_flush(d, a, c->from) : a, c->from);
  if (!c->to_whole || (c->rounding == ROUND_ZERO && !type_is_float(c->to))) return a;
  return COMPUTE(d, rounders[c->rounding][c->from == TYPE_F64], c->from, a);
}

static ptx_value float_to_integer(ptx_decoder *d, const conversion *c, ptx_value a) {
  ptx_require(d, c->to_whole);
  if (c->to == TYPE_S32 && c->from != TYPE_F64) return COMPUTE(d, truncate_to_s32, c->to, a);
  const bool has_64_bits = c->from == TYPE_F64 || type_bits(c->to) == 64;
  return ptx_resize(d, convert_with(d, truncate_to_any, TYPE_B64, as_f64(d, a), c->to, has_64_bits), TYPE_B64,
                    c->to);
}

static ptx_value convert(ptx_decoder *d, const conversion *c, ptx_value a) {
  if (!type_is_float(c->from) && !type_is_float(c->to)) return integer_to_integer(d, c, a);
  a = type_is_float(c->from) ? read_float(d, c, a) : integer_to_float(d, c, a);
  if (!type_is_float(c->to)) return float_to_integer(d, c, a);
  if (c->saturates) a = ptx_saturate(d, a);
  if (c->rectifies) a = ptx_relu(d, a);
  a = ptx_narrow(d, a, c->to, c->rounding, c->finite);
  return c->flushes && c->to == TYPE_F32 ? ptx_flush(d, a, c->to) : a;
}

/* Saturates two integers, and shifts them into the low end of a third. */
static void decode_pack(ptx_decoder *d) {
  ptx_require(d, ptx_accept(d, "sat") && ptx_accept(d, "s32"));
  const ptx_type to = ptx_take_type(d);
  ptx_require(d, !type_is_float(to) && type_bits(to) <= 16);
  const ptx_value high = ptx_clamp(d, ptx_source(d, 1, TYPE_S32), TYPE_S32, to);
  const ptx_value low = ptx_clamp(d, ptx_source(d, 2, TYPE_S32), TYPE_S32, to);
  const ptx_value pair = ptx_join(d, low, high, type_bits(to));
  const bool has_rest = type_bits(to) < 16 && ptx_accept(d, "b32");
  ptx_result(d, has_rest ? ptx_join(d, pair, ptx_source(d, 3, TYPE_B32), 2 * type_bits(to)) : pair);
}

static void decode_cvt(ptx_decoder *d, int variant) {
  if (ptx_accept(d, "pack")) {
    decode_pack(d);
    return;
  }
  const ptx_type to = ptx_take_type(d), from = ptx_take_type(d);
  const int whole = ptx_accept_any(d, "rni rzi rmi rpi");
  const int rounding = whole >= 0 ? whole : ptx_accept_any(d, "rn rz rm rp rna");
  const conversion c = {.to = type_element(to),
                        .from = type_element(from),
                        .rounding = rounding < 0 ? ROUND_NEAREST : rounding,
                        .to_whole = whole >= 0,
                        .flushes = ptx_accept(d, "ftz"),
                        .saturates = ptx_accept(d, "sat"),
                        .rectifies = ptx_accept(d, "relu"),
                        .finite = ptx_accept(d, "satfinite")};
  ptx_require(d, type_bits(to) >= 8 && type_bits(from) >= 8 && c.to > TYPE_B128 && c.from > TYPE_B128);
  if (type_is_pair(to)) {
    ptx_value halves[2];
    for (unsigned i = 0; i < 2; i++) {
      halves[i] = convert(d, &c, ptx_half(d, ptx_source(d, type_is_pair(from) ? 1 : 2 - i, from), from, i));
    }
    ptx_result(d, ptx_join(d, halves[0], halves[1], type_bits(to) / 2));
    return;
  }
  const ptx_value result = convert(d, &c, ptx_source(d, 1, from));
  const ptx_type declared = ptx_operand_at(d, 0)->type;
  ptx_result(d, type_bits(declared) > type_bits(to) ? ptx_resize(d, result, to, declared) : result);
}

const ptx_opcode ptx_convert_opcodes[] = {{"cvt", decode_cvt}, {0}};
