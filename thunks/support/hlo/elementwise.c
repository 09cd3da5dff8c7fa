/* HLO operations that take one element from each operand. */
#include <math.h>

#include "thunks/support/hlo/module.h"

/* One element's operands. Integers are 64 bits wide here, and wrap when the result is rounded. */
typedef struct {
  xrt_cell a, b, c;
  xrt_type from, to;
  bool is_signed;
  uint64_t width, mask;
} operands;

typedef xrt_cell scalar_function(const operands *x);

#define REAL(name, expression)                     \
  static xrt_cell real_##name(const operands *x) { \
    double a = x->a.real, b = x->b.real;           \
    (void)b;                                       \
    return (xrt_cell){.real = (expression)};       \
  }
#define INTEGER(name, expression)                     \
  static xrt_cell integer_##name(const operands *x) { \
    uint64_t a = x->a.bits, b = x->b.bits;            \
    (void)b;                                          \
    return (xrt_cell){.bits = (expression)};          \
  }

static bool is_less(const operands *x, xrt_cell a, xrt_cell b) {
  return x->is_signed ? a.integer < b.integer : a.bits < b.bits;
}

static bool is_negative(const operands *x, xrt_cell a) {
  return x->is_signed && a.integer < 0;
}

/* XLA defines x / 0 as -1, and lets the one overflow wrap. */
static uint64_t quotient(const operands *x) {
  if (!x->b.bits) return UINT64_MAX;
  if (!x->is_signed) return x->a.bits / x->b.bits;
  return x->b.integer == -1 ? -x->a.bits : (uint64_t)(x->a.integer / x->b.integer);
}

static uint64_t power(const operands *x) {
  uint64_t result = 1, base = x->a.bits;
  if (is_negative(x, x->b) && base != 1 && x->a.integer != -1) return 0;
  for (uint64_t rest = x->b.bits; rest; rest >>= 1, base *= base) result *= rest & 1 ? base : 1;
  return result;
}

static uint64_t shift_arithmetic(const operands *x) {
  uint64_t spare = 64 - x->width;
  return (uint64_t)((int64_t)(x->a.bits << spare) >> spare >> XRT_MIN(x->b.bits, x->width - 1));
}

static double larger(double a, double b) {
  return isnan(a) || a > b ? a : b;
}

static double smaller(double a, double b) {
  return isnan(a) || a < b ? a : b;
}

/* clang-format off */
REAL(add, a + b) REAL(subtract, a - b) REAL(multiply, a * b) REAL(divide, a / b) REAL(negate, -a)
REAL(maximum, larger(a, b)) REAL(minimum, smaller(a, b)) REAL(clamp, smaller(larger(a, b), x->c.real))
REAL(remainder, fmod(a, b)) REAL(power, pow(a, b)) REAL(atan2, atan2(a, b))
REAL(sign, a > 0 ? 1 : a < 0 ? -1 : a) REAL(rsqrt, 1 / sqrt(a)) REAL(logistic, 1 / (1 + exp(-a)))

INTEGER(add, a + b) INTEGER(subtract, a - b) INTEGER(multiply, a * b) INTEGER(negate, -a)
INTEGER(divide, ((void)a, quotient(x))) INTEGER(remainder, b ? a - quotient(x) * b : a)
INTEGER(power, ((void)a, power(x)))
INTEGER(maximum, is_less(x, x->a, x->b) ? b : a) INTEGER(minimum, is_less(x, x->a, x->b) ? a : b)
INTEGER(abs, is_negative(x, x->a) ? -a : a) INTEGER(sign, is_negative(x, x->a) ? UINT64_MAX : a != 0)
INTEGER(and, a & b) INTEGER(or, a | b) INTEGER(xor, a ^ b) INTEGER(not, ~a)
INTEGER(left, b < x->width ? a << b : 0) INTEGER(right, b < x->width ? (a & x->mask) >> b : 0)
INTEGER(arithmetic, ((void)a, shift_arithmetic(x)))
INTEGER(popcnt, (uint64_t)__builtin_popcountll(a & x->mask))
INTEGER(leading, a & x->mask ? (uint64_t)__builtin_clzll(a & x->mask) - (64 - x->width) : x->width)
    /* clang-format on */

    static xrt_cell integer_clamp(const operands *x) {
  xrt_cell raised = is_less(x, x->b, x->a) ? x->a : x->b;
  return is_less(x, x->c, raised) ? x->c : raised;
}

static xrt_cell real_is_finite(const operands *x) {
  return (xrt_cell){.bits = isfinite(x->a.real) != 0};
}

static xrt_cell choose(const operands *x) {
  return x->a.bits ? x->b : x->c;
}

static xrt_cell convert(const operands *x) {
  return xrt_cell_convert(x->from, x->to, x->a);
}

static xrt_cell reinterpret(const operands *x) {
  uint64_t element = 0;
  xrt_cell_store(x->from, x->a, &element);
  return xrt_cell_load(x->to, &element);
}

/* A comparison gives one of these, and its direction is a set of them. */
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

static xrt_cell real_compare(const operands *x) {
  double a = x->a.real, b = x->b.real;
  return (xrt_cell){.bits = a < b ? LESS : a > b ? GREATER : a == b ? EQUAL : UNORDERED};
}

static xrt_cell integer_compare(const operands *x) {
  return (xrt_cell){.bits = is_less(x, x->a, x->b) ? LESS : x->a.bits == x->b.bits ? EQUAL : GREATER};
}

static xrt_cell total_compare(const operands *x) {
  operands ordered = {x->a, x->b, .is_signed = true};
  if (ordered.a.integer < 0) ordered.a.integer ^= INT64_MAX;
  if (ordered.b.integer < 0) ordered.b.integer ^= INT64_MAX;
  return integer_compare(&ordered);
}

typedef struct {
  const char *name;
  size_t arity;
  scalar_function *real, *integer;
  double (*library)(double); /* In place of `real`. */
} operation;

static const operation operations[] = {
    {"abs", 1, NULL, integer_abs, fabs},
    {"acos", 1, .library = acos},
    {"acosh", 1, .library = acosh},
    {"add", 2, real_add, integer_add},
    {"and", 2, NULL, integer_and},
    {"asin", 1, .library = asin},
    {"asinh", 1, .library = asinh},
    {"atan2", 2, real_atan2},
    {"atanh", 1, .library = atanh},
    {"bitcast-convert", 1, reinterpret, reinterpret},
    {"cbrt", 1, .library = cbrt},
    {"ceil", 1, .library = ceil},
    {"clamp", 3, real_clamp, integer_clamp},
    {"compare", 2, real_compare, integer_compare},
    {"convert", 1, convert, convert},
    {"cosh", 1, .library = cosh},
    {"cosine", 1, .library = cos},
    {"count-leading-zeros", 1, NULL, integer_leading},
    {"divide", 2, real_divide, integer_divide},
    {"erf", 1, .library = erf},
    {"exponential", 1, .library = exp},
    {"exponential-minus-one", 1, .library = expm1},
    {"floor", 1, .library = floor},
    {"is-finite", 1, real_is_finite},
    {"log", 1, .library = log},
    {"log-plus-one", 1, .library = log1p},
    {"logistic", 1, real_logistic},
    {"maximum", 2, real_maximum, integer_maximum},
    {"minimum", 2, real_minimum, integer_minimum},
    {"multiply", 2, real_multiply, integer_multiply},
    {"negate", 1, real_negate, integer_negate},
    {"not", 1, NULL, integer_not},
    {"or", 2, NULL, integer_or},
    {"popcnt", 1, NULL, integer_popcnt},
    {"power", 2, real_power, integer_power},
    {"remainder", 2, real_remainder, integer_remainder},
    {"round-nearest-afz", 1, .library = round},
    {"round-nearest-even", 1, .library = nearbyint},
    {"rsqrt", 1, real_rsqrt},
    {"select", 3, NULL, choose},
    {"shift-left", 2, NULL, integer_left},
    {"shift-right-arithmetic", 2, NULL, integer_arithmetic},
    {"shift-right-logical", 2, NULL, integer_right},
    {"sign", 1, real_sign, integer_sign},
    {"sine", 1, .library = sin},
    {"sinh", 1, .library = sinh},
    {"sqrt", 1, .library = sqrt},
    {"subtract", 2, real_subtract, integer_subtract},
    {"tan", 1, .library = tan},
    {"tanh", 1, .library = tanh},
    {"xor", 2, NULL, integer_xor},
};

typedef struct {
  scalar_function *function;
  double (*library)(double);
  unsigned direction;
  operands types;
} chosen;

static void evaluate(const xrt_instruction *instruction, xrt_cell *cells) {
  const chosen *how = instruction->data;
  operands x = how->types;
  xrt_cell *const values[] = {&x.a, &x.b, &x.c};
  for (size_t i = 0; i < instruction->size; i++) {
    for (size_t j = 0; j < instruction->operand_count; j++) {
      const xrt_instruction *operand = instruction->operands[j];
      *values[j] = cells[operand->at + (operand->shape.rank ? i : 0)];
    }
    xrt_cell result = how->library ? (xrt_cell){.real = how->library(x.a.real)} : how->function(&x);
    if (how->direction) result.bits = (result.bits & how->direction) != 0;
    cells[instruction->at + i] = xrt_cell_round(x.to, result);
  }
}

/* With or without "ORDER" after it. */
static bool has_order(const xla_HloInstructionProto *proto, const char *name) {
  return xrt_bytes_are(
      (xrt_bytes){proto->comparison_order.data, XRT_MIN(proto->comparison_order.size, strlen(name))}, name);
}

static xrt_status read_comparison(const xla_HloInstructionProto *proto, chosen *how) {
  static const struct {
    const char *name;
    unsigned outcomes;
  } directions[] = {{"EQ", EQUAL},        {"NE", LESS | GREATER | UNORDERED},
                    {"LT", LESS},         {"GT", GREATER},
                    {"LE", LESS | EQUAL}, {"GE", GREATER | EQUAL}};
  for (size_t i = 0; i < XRT_COUNT(directions); i++) {
    if (xrt_bytes_are(proto->comparison_direction, directions[i].name))
      how->direction = directions[i].outcomes;
  }
  bool is_total = xrt_bytes_are(proto->comparison_type, "TOTALORDER") || has_order(proto, "TOTAL");
  if (is_total && how->function == real_compare) how->function = total_compare;
  bool knows_order = is_total || !proto->comparison_order.size || has_order(proto, "PARTIAL");
  return how->direction && knows_order ? XRT_OK : XRT_UNSUPPORTED;
}

xrt_status xrt_hlo_decode_elementwise(xrt_decoder *decoder, const xla_HloInstructionProto *proto,
                                      xrt_instruction *instruction) {
  const operation *found = operations;
  while (!xrt_bytes_are(proto->opcode, found->name)) {
    if (++found == operations + XRT_COUNT(operations)) return XRT_UNSUPPORTED;
  }
  XRT_TRY(xrt_hlo_require(decoder, proto, instruction->operand_count == found->arity));
  xrt_type from = instruction->operands[0]->shape.type, to = instruction->shape.type;
  xrt_cell_class class = xrt_cell_class_of(from);
  if (!class || instruction->shape.is_tuple) return XRT_UNSUPPORTED;
  if (found->real == reinterpret && xrt_type_size(from) != xrt_type_size(to)) return XRT_UNSUPPORTED;
  for (size_t i = 0; i < found->arity; i++) {
    const xrt_instruction *operand = instruction->operands[i];
    XRT_TRY(xrt_hlo_require(decoder, proto, operand->size == (operand->shape.rank ? instruction->size : 1)));
  }
  chosen *how = XRT_NEW(decoder->arena, chosen, 1);
  if (!how) return xrt_fail_memory(decoder->error);
  uint64_t width = 8 * xrt_type_size(from);
  *how = class == XRT_CELL_REAL ? (chosen){found->real, found->library} : (chosen){found->integer};
  how->types = (operands){.from = from,
                          .to = to,
                          .is_signed = class == XRT_CELL_SIGNED,
                          .width = width,
                          .mask = UINT64_MAX >> (64 - width)};
  if (!how->function && !how->library) return XRT_UNSUPPORTED;
  instruction->data = how;
  instruction->evaluate = evaluate;
  return found->real == real_compare ? read_comparison(proto, how) : XRT_OK;
}
