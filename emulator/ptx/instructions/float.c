/* Floating-point arithmetic. 16-bit types go through f32, where one more rounding cannot change the result;
 * fma is the exception. Approximate instructions give the host's best answer. */
#include <fenv.h>
#include <math.h>

#include "emulator/ptx/instructions/lanewise.h"

static ALWAYS_INLINE u32 canonical(float value) {
  return value != value ? F32_NAN : f32_bits(value);
}

/* Bits in the order of their values, with -0 below +0. */
static ALWAYS_INLINE s32 ordered(float value) {
  const s32 bits = (s32)f32_bits(value);
  return bits ^ (bits >> 31 & INT32_MAX);
}

static ALWAYS_INLINE u32 pick(float a, float b, bool takes_a, bool keeps_nan) {
  const float winner = takes_a ? a : b, unless_a = a != a ? b : winner;
  return keeps_nan ? isunordered(a, b) ? F32_NAN : f32_bits(winner) : canonical(b != b ? a : unless_a);
}

/* Rounds to odd, so that rounding again to a narrow type is exact. The product of two of those is exact. */
static double fma_to_odd(double a, double b, double c) {
  const double product = a * b, sum = product + c, part = sum - product;
  const double error = (product - (sum - part)) + (c - part);
  if (error == 0 || !isfinite(sum) || f64_bits(sum) & 1) return sum;
  return f64_from_bits((error > 0) == (sum > 0) ? f64_bits(sum) + 1 : f64_bits(sum) - 1);
}

/* exp2 in a form that vectorises: a Taylor series in f64, which leaves f32's rounding as the only error. */
static ALWAYS_INLINE float power_of_two(float x) {
  const double low = x < -160 ? -160 : x, limited = low > 160 ? 160 : low;
  const double shifted = limited + 0x1.8p52, t = (limited - (shifted - 0x1.8p52)) * M_LN2;
  const double tail = 1. / 24 + t * (1. / 120 + t * (1. / 720 + t * (1. / 5040 + t * (1. / 40320))));
  return (float)((1 + t * (1 + t * (0.5 + t * (1. / 6 + t * tail)))) *
                 f64_from_bits((f64_bits(shifted) + 1023) << 52));
}

HOT BINARY(add_f32, u32, float, float, canonical(a + b))
HOT BINARY(sub_f32, u32, float, float, canonical(a - b))
HOT BINARY(mul_f32, u32, float, float, canonical(a *b))
HOT BINARY(div_f32, u32, float, float, canonical(a / b))
HOT TERNARY(fma_f32, u32, float, float, float, canonical(fmaf(a, b, c)))
HOT BINARY(min_f32, u32, float, float, pick(a, b, ordered(a) < ordered(b), false))
HOT BINARY(max_f32, u32, float, float, pick(a, b, ordered(a) > ordered(b), false))
HOT BINARY(min_nan, u32, float, float, pick(a, b, ordered(a) < ordered(b), true))
HOT BINARY(max_nan, u32, float, float, pick(a, b, ordered(a) > ordered(b), true))
HOT UNARY(rcp_f32, u32, float, canonical(1 / a))
HOT UNARY(sqrt_f32, u32, float, canonical(sqrtf(a)))
HOT UNARY(rsqrt_f32, u32, float, canonical((float)(1 / sqrt(a))))
HOT UNARY(ex2_f32, u32, float, canonical(power_of_two(a)))
UNARY(lg2_f32, u32, float, canonical(log2f(a)))
UNARY(sin_f32, u32, float, canonical(sinf(a)))
UNARY(cos_f32, u32, float, canonical(cosf(a)))
UNARY(tanh_f32, u32, float, canonical(tanhf(a)))
HOT TERNARY(fma_16, double, float, float, float, fma_to_odd(a, b, c))
BINARY(add_f64, double, double, double, a + b)
BINARY(sub_f64, double, double, double, a - b)
BINARY(mul_f64, double, double, double, (a * b))
BINARY(div_f64, double, double, double, a / b)
HOT TERNARY(fma_f64, double, double, double, double, fma(a, b, c))
BINARY(min_f64, double, double, double,
       a == b            ? f64_from_bits(f64_bits(a) | f64_bits(b))
       : a < b || b != b ? a
                         : b)
BINARY(max_f64, double, double, double,
       a == b            ? f64_from_bits(f64_bits(a) & f64_bits(b))
       : a > b || b != b ? a
                         : b)
UNARY(rcp_f64, double, double, 1 / a)
UNARY(sqrt_f64, double, double, sqrt(a))
UNARY(rsqrt_f64, double, double, 1 / sqrt(a))
HOT TERNARY(flush_32, u32, u32, u32, u32, (a & b ? a : a & c))
TERNARY(flush_64, u64, u64, u64, u64, (a & b ? a : a & c))
HOT UNARY(saturate_f32, float, float, a > 0 ? a < 1 ? a : 1 : 0)
UNARY(saturate_f64, double, double, a > 0 ? a < 1 ? a : 1 : 0)
UNARY(relu_f32, float, float, a <= 0 ? 0 : a)
UNARY(relu_f64, double, double, a <= 0 ? 0 : a)
TERNARY(xor_signs, u32, u32, u32, u32, a == F32_NAN ? a : a | ((b ^ c) & 0x80000000))

static void run_rounded(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  fesetround(modes[in->operation]);
  in->inner(warp, in, mask);
  fesetround(FE_TONEAREST);
}

void ptx_set_rounding(ptx_decoder *d, ptx_rounding rounding) {
  if (rounding == ROUND_NEAREST) return;
  ptx_require(d, rounding != ROUND_AWAY);
  ptx_instruction *in = ptx_last_instruction(d);
  in->inner = in->run;
  in->run = run_rounded;
  in->operation = rounding;
}

static u64 sign_bits(ptx_type type) {
  const unsigned bits = type_bits(type_element(type));
  const u64 sign = (u64)1 << (bits - 1);
  return type_is_pair(type) ? sign | sign << bits : sign;
}

ptx_value ptx_flush(ptx_decoder *d, ptx_value a, ptx_type type) {
  const u64 sign = sign_bits(type), exponent = sign - (sign >> ptx_types[type].exponent_bits);
  return COMPUTE(d, by_width(type, flush_32, flush_64), type, a, ptx_constant(d, exponent, type),
                 ptx_constant(d, sign, type));
}

ptx_value ptx_saturate(ptx_decoder *d, ptx_value a) {
  return ptx_is_wide(d, a) ? COMPUTE(d, saturate_f64, TYPE_F64, a) : COMPUTE(d, saturate_f32, TYPE_F32, a);
}

ptx_value ptx_relu(ptx_decoder *d, ptx_value a) {
  return ptx_is_wide(d, a) ? COMPUTE(d, relu_f64, TYPE_F64, a) : COMPUTE(d, relu_f32, TYPE_F32, a);
}

typedef enum {
  FMA,
  ADD,
  SUB,
  MUL,
  DIV,
  MIN,
  MAX,
  RCP,
  SQRT,
  RSQRT,
  EX2,
  LG2,
  SIN,
  COS,
  TANH,
  NEG,
  ABS
} operation;

typedef struct {
  operation operation;
  ptx_type type;
  ptx_type narrow_type; /* of all but the last operand, in the mixed-precision forms */
  ptx_rounding rounding;
  bool flushes, saturates, rectifies, keeps_nan, xors_signs, takes_magnitudes;
} arithmetic;

static ptx_value magnitude(ptx_decoder *d, ptx_value a, ptx_type type) {
  return ptx_bitwise(d, LOGIC_AND, a, ptx_constant(d, ~sign_bits(type), type));
}

static ptx_value read_half(ptx_decoder *d, const arithmetic *form, size_t index, unsigned half) {
  const ptx_value value = ptx_half(d, ptx_source(d, index, form->type), form->type, half);
  return form->flushes ? ptx_flush(d, value, type_element(form->type)) : value;
}

static ptx_value calculate(ptx_decoder *d, const arithmetic *form, const ptx_value sources[3]) {
  ptx_handler *const handlers[][2] = {
      [FMA] = {fma_f32, fma_f64},
      [ADD] = {add_f32, add_f64},
      [SUB] = {sub_f32, sub_f64},
      [MUL] = {mul_f32, mul_f64},
      [DIV] = {div_f32, div_f64},
      [MIN] = {form->keeps_nan ? min_nan : min_f32, min_f64},
      [MAX] = {form->keeps_nan ? max_nan : max_f32, max_f64},
      [RCP] = {rcp_f32, rcp_f64},
      [SQRT] = {sqrt_f32, sqrt_f64},
      [RSQRT] = {rsqrt_f32, rsqrt_f64},
      [EX2] = {ex2_f32},
      [LG2] = {lg2_f32},
      [SIN] = {sin_f32},
      [COS] = {cos_f32},
      [TANH] = {tanh_f32},
  };
  const ptx_type type = type_element(form->type);
  if (form->operation == FMA && type_bits(type) == 16) {
    return COMPUTE(d, fma_16, TYPE_F64, sources[0], sources[1], sources[2]);
  }
  ptx_handler *run = handlers[form->operation][type == TYPE_F64];
  const ptx_value result = COMPUTE(d, run, type, sources[0], sources[1], sources[2]);
  ptx_set_rounding(d, form->rounding);
  const bool compares_three = (form->operation == MIN || form->operation == MAX) && sources[2];
  return compares_three ? COMPUTE(d, run, type, result, sources[2]) : result;
}

static ptx_value compute_half(ptx_decoder *d, const arithmetic *form, unsigned half) {
  const ptx_type type = type_element(form->type);
  const bool compares_three = (form->operation == MIN || form->operation == MAX) && ptx_operand_count(d) == 4;
  const size_t count = form->operation == FMA || compares_three ? 3 : form->operation <= MAX ? 2 : 1;
  ptx_value given[3] = {0}, sources[3] = {0};
  for (size_t i = 0; i < count; i++) {
    given[i] = form->narrow_type && i + 1 < count
                   ? ptx_widen(d, ptx_source(d, i + 1, form->narrow_type), form->narrow_type)
                   : ptx_widen(d, read_half(d, form, i + 1, half), type);
    sources[i] = form->takes_magnitudes ? magnitude(d, given[i], TYPE_F32) : given[i];
  }
  ptx_value result = calculate(d, form, sources);
  if (form->xors_signs) result = COMPUTE(d, xor_signs, TYPE_F32, result, given[0], given[1]);
  if (form->saturates) result = ptx_saturate(d, result);
  if (form->rectifies) result = ptx_relu(d, result);
  if (type_bits(type) == 16) result = ptx_narrow(d, result, type, form->rounding, false);
  return form->flushes ? ptx_flush(d, result, type) : result;
}

static ptx_value change_sign(ptx_decoder *d, const arithmetic *form, unsigned half) {
  const ptx_type type = type_element(form->type);
  const ptx_value a = read_half(d, form, 1, half);
  return form->operation == ABS ? magnitude(d, a, type)
                                : ptx_bitwise(d, LOGIC_XOR, a, ptx_constant(d, sign_bits(type), type));
}

static void decode_arithmetic(ptx_decoder *d, int variant) {
  const int rounding = ptx_accept_any(d, "rn rz rm rp approx full");
  arithmetic form = {.operation = variant,
                     .type = ptx_take_type(d),
                     .rounding = rounding > 0 && rounding <= ROUND_UP ? rounding : ROUND_NEAREST};
  ptx_require(d, form.type >= TYPE_F16 && form.type <= TYPE_F32X2 && form.type != TYPE_TF32);
  if (form.type == TYPE_F32 && variant <= SUB && (ptx_sees(d, "f16") || ptx_sees(d, "bf16"))) {
    form.narrow_type = ptx_take_type(d);
  }
  form.flushes = !form.narrow_type && ptx_accept(d, "ftz");
  form.saturates = ptx_accept(d, "sat");
  form.rectifies = variant == FMA && ptx_accept(d, "relu");
  if ((variant == MIN || variant == MAX) && form.type != TYPE_F64) {
    form.keeps_nan = ptx_accept(d, "NaN");
    form.xors_signs = ptx_accept(d, "xorsign");
    form.takes_magnitudes = ptx_accept(d, "abs");
  }
  ptx_value halves[2];
  for (unsigned i = 0; i <= type_is_pair(form.type); i++) {
    halves[i] = variant >= NEG ? change_sign(d, &form, i) : compute_half(d, &form, i);
  }
  ptx_result(
      d, type_is_pair(form.type) ? ptx_join(d, halves[0], halves[1], type_bits(form.type) / 2) : halves[0]);
}

static void decode_copysign(ptx_decoder *d, int variant) {
  const ptx_type type = ptx_choose(d, "f32 f64") ? TYPE_F64 : TYPE_F32;
  const ptx_value sign =
      ptx_bitwise(d, LOGIC_AND, ptx_source(d, 1, type), ptx_constant(d, sign_bits(type), type));
  ptx_result(d, ptx_bitwise(d, LOGIC_OR, magnitude(d, ptx_source(d, 2, type), type), sign));
}

/* The integer family comes first, and takes these names where the type is its own. */
const ptx_opcode ptx_float_opcodes[] = {
    {"add", decode_arithmetic, ADD},     {"mul", decode_arithmetic, MUL},
    {"fma", decode_arithmetic, FMA},     {"sub", decode_arithmetic, SUB},
    {"mad", decode_arithmetic, FMA},     {"div", decode_arithmetic, DIV},
    {"min", decode_arithmetic, MIN},     {"max", decode_arithmetic, MAX},
    {"neg", decode_arithmetic, NEG},     {"abs", decode_arithmetic, ABS},
    {"rcp", decode_arithmetic, RCP},     {"sqrt", decode_arithmetic, SQRT},
    {"rsqrt", decode_arithmetic, RSQRT}, {"ex2", decode_arithmetic, EX2},
    {"lg2", decode_arithmetic, LG2},     {"sin", decode_arithmetic, SIN},
    {"cos", decode_arithmetic, COS},     {"tanh", decode_arithmetic, TANH},
    {"copysign", decode_copysign},       {0},
};
