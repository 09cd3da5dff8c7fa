/* Comparison and selection. */
#include <math.h>

#include "emulator/ptx/instructions/lanewise.h"

/* A comparison is true for a set of outcomes, which is the instruction's flags. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

/* Starts from the answer for unordered values, and flips it for each outcome whose answer differs. */
#define COMPARISON(name, T)                                                                         \
  HOT static void name(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {                  \
    u32 *results = lanes_32(warp, in->operands[0]);                                                 \
    const T *a = lanes_of(warp, in->operands[1]), *b = lanes_of(warp, in->operands[2]);             \
    const u32 otherwise = predicate_of(in->flags & UNORDERED),                                      \
              less = predicate_of(in->flags & LESS) ^ otherwise;                                    \
    const u32 equal = predicate_of(in->flags & EQUAL) ^ otherwise;                                  \
    const u32 greater = predicate_of(in->flags & GREATER) ^ otherwise;                              \
    FOR_ALL_LANES(lane) {                                                                           \
      results[lane] = otherwise ^ (-(u32)(a[lane] < b[lane]) & less) ^                              \
                      (-(u32)(a[lane] == b[lane]) & equal) ^ (-(u32)(a[lane] > b[lane]) & greater); \
    }                                                                                               \
  }

COMPARISON(compare_u32, u32)
COMPARISON(compare_s32, s32)
COMPARISON(compare_u64, u64)
COMPARISON(compare_s64, s64)
COMPARISON(compare_f32, float)
COMPARISON(compare_f64, double)

HOT TERNARY(select_32, u32, u32, u32, u32, (a & c) | (b & ~c))
HOT TERNARY(select_64, u64, u64, u64, s32, (a & (u64)c) | (b & ~(u64)c))

enum { IS_ZERO = 1, IS_SUBNORMAL = 2, IS_NORMAL = 4, IS_INFINITE = 8, IS_NAN = 16 };
#define CLASS_OF(a) (unsigned)__builtin_fpclassify(IS_NAN, IS_INFINITE, IS_NORMAL, IS_SUBNORMAL, IS_ZERO, a)
UNARY(classify_f32, u32, float, predicate_of(CLASS_OF(a) & in->flags))
UNARY(classify_f64, u32, double, predicate_of(CLASS_OF(a) & in->flags))

static ptx_value compare(ptx_decoder *d, unsigned outcomes, ptx_type type, ptx_value a, ptx_value b) {
  ptx_handler *run =
      type_is_float(type)
          ? by_width(type, compare_f32, compare_f64)
          : for_integer((integer_handlers){compare_u32, compare_s32, compare_u64, compare_s64}, type);
  const ptx_value result = COMPUTE(d, run, TYPE_PRED, a, b);
  ptx_last_instruction(d)->flags = (uint8_t)outcomes;
  return result;
}

ptx_value ptx_equal(ptx_decoder *d, ptx_value a, ptx_value b) {
  return compare(d, EQUAL, ptx_is_wide(d, a) ? TYPE_S64 : TYPE_S32, a, b);
}

ptx_value ptx_select(ptx_decoder *d, ptx_value a, ptx_value b, ptx_value takes_a) {
  const ptx_type type = ptx_is_wide(d, a) ? TYPE_B64 : TYPE_B32;
  return COMPUTE(d, by_width(type, select_32, select_64), type, a, b, takes_a);
}

typedef struct {
  unsigned outcomes;
  int logic; /* with operand 3, or -1 */
  bool flushes;
  ptx_type type;
} comparison;

static comparison take_comparison(ptx_decoder *d) {
  comparison c = {.logic = ptx_accept_any(d, "and or xor"), .flushes = ptx_accept(d, "ftz")};
  c.outcomes = 1 + (unsigned)ptx_accept_any(d, "lt eq le gt ne ge num nan ltu equ leu gtu neu geu");
  if (!c.outcomes) c.outcomes = 1 + (unsigned)ptx_choose(d, "lo - ls hi - hs");
  c.type = ptx_take_type(d);
  return c;
}

static ptx_value comparable(ptx_decoder *d, size_t index, comparison c, unsigned half) {
  if (!type_is_float(c.type)) return ptx_extended_source(d, index, c.type);
  const ptx_type element = type_element(c.type);
  const ptx_value value = ptx_half(d, ptx_source(d, index, c.type), c.type, half);
  return ptx_widen(d, c.flushes ? ptx_flush(d, value, element) : value, element);
}

static ptx_value evaluate(ptx_decoder *d, comparison c, unsigned half, bool is_inverted) {
  const ptx_value a = comparable(d, 1, c, half), b = comparable(d, 2, c, half);
  const ptx_value result = compare(d, is_inverted ? ~c.outcomes : c.outcomes, type_element(c.type), a, b);
  return c.logic < 0 ? result : ptx_bitwise(d, c.logic, result, ptx_source(d, 3, TYPE_PRED));
}

static void decode_setp(ptx_decoder *d, int variant) {
  const comparison c = take_comparison(d);
  const ptx_operand *second = ptx_operand_at(d, 0)->second;
  const ptx_value first = evaluate(d, c, 0, false);
  if (second) ptx_assign(d, second, evaluate(d, c, type_is_pair(c.type), !type_is_pair(c.type)));
  ptx_result(d, first);
}

static void decode_set(ptx_decoder *d, int variant) {
  const ptx_type to = ptx_take_type(d);
  const comparison c = take_comparison(d);
  const u64 truth =
      type_is_float(to) ? ptx_float_encode(1, type_element(to), ROUND_NEAREST, false) : UINT32_MAX;
  ptx_value halves[2];
  for (unsigned i = 0; i <= type_is_pair(c.type); i++) {
    halves[i] = ptx_bitwise(d, LOGIC_AND, evaluate(d, c, i, false), ptx_u32(d, (u32)truth));
  }
  ptx_result(d, type_is_pair(c.type) ? ptx_join(d, halves[0], halves[1], 16) : halves[0]);
}

static void decode_selp(ptx_decoder *d, int variant) {
  const ptx_type type = ptx_take_type(d);
  ptx_result(d, ptx_select(d, ptx_source(d, 1, type), ptx_source(d, 2, type), ptx_source(d, 3, TYPE_PRED)));
}

static void decode_slct(ptx_decoder *d, int variant) {
  const ptx_type type = ptx_take_type(d);
  const comparison c = {.flushes = ptx_accept(d, "ftz"),
                        .type = ptx_choose(d, "s32 f32") ? TYPE_F32 : TYPE_S32};
  const ptx_value takes_a = compare(d, GREATER | EQUAL, c.type, comparable(d, 3, c, 0), ptx_u32(d, 0));
  ptx_result(d, ptx_select(d, ptx_source(d, 1, type), ptx_source(d, 2, type), takes_a));
}

static void decode_testp(ptx_decoder *d, int variant) {
  /* The manual counts zero as normal. */
  static const uint8_t classes[] = {IS_ZERO | IS_SUBNORMAL | IS_NORMAL,
                                    IS_INFINITE,
                                    (uint8_t)~IS_NAN,
                                    IS_NAN,
                                    IS_ZERO | IS_NORMAL,
                                    IS_SUBNORMAL};
  const ptx_type type = ptx_choose(d, "f32 f64") ? TYPE_F64 : TYPE_F32;
  const ptx_value result =
      COMPUTE(d, by_width(type, classify_f32, classify_f64), TYPE_PRED, ptx_source(d, 1, type));
  ptx_last_instruction(d)->flags =
      classes[ptx_choose(d, "finite infinite number notanumber normal subnormal")];
  ptx_result(d, result);
}

const ptx_opcode ptx_compare_opcodes[] = {
    {"setp", decode_setp}, {"selp", decode_selp},   {"set", decode_set},
    {"slct", decode_slct}, {"testp", decode_testp}, {0},
};
