/* Integer arithmetic. Narrow types are extended to 32 bits where their upper bits would matter. */
#include "emulator/ptx/instructions/lanewise.h"

__extension__ typedef unsigned __int128 u128;
__extension__ typedef __int128 s128;

/* Byte or half-word `index` of a register. */
static s32 part_of(u32 packed, unsigned index, unsigned bits, bool is_signed) {
  const u32 part = packed >> index * bits & (u32)low_bits(bits);
  return is_signed ? (s32)sign_extend(part, bits) : (s32)part;
}

enum { DOT_A_SIGNED = 1, DOT_B_SIGNED = 2, DOT_OF_TWO = 4, DOT_HIGH = 8 };

static u32 dot(u32 a, u32 b, u32 sum, unsigned flags) {
  const unsigned count = flags & DOT_OF_TWO ? 2 : 4, first = flags & DOT_HIGH ? 2 : 0;
  for (unsigned i = 0; i < count; i++) {
    sum += (u32)(part_of(a, i, 32 / count, flags & DOT_A_SIGNED) *
                 part_of(b, first + i, 8, flags & DOT_B_SIGNED));
  }
  return sum;
}

HOT BINARY(add_32, u32, u32, u32, a + b)
HOT BINARY(add_64, u64, u64, u64, a + b)
HOT BINARY(sub_32, u32, u32, u32, a - b)
HOT BINARY(sub_64, u64, u64, u64, a - b)
HOT BINARY(mul_32, u32, u32, u32, (a * b))
HOT BINARY(mul_64, u64, u64, u64, (a * b))
HOT TERNARY(mad_32, u32, u32, u32, u32, (a * b) + c)
HOT BINARY(mul_wide_u32, u64, u32, u32, (u64)a *b)
HOT BINARY(mul_wide_s32, s64, s32, s32, (s64)a *b)
HOT BINARY(mul_hi_u32, u32, u32, u32, (u64)a *b >> 32)
HOT BINARY(mul_hi_s32, s32, s32, s32, (s64)a *b >> 32)
BINARY(mul_hi_u64, u64, u64, u64, (u128)a *b >> 64)
BINARY(mul_hi_s64, s64, s64, s64, (s128)a *b >> 64)
TERNARY(mul_u24, u32, u32, u32, u32, (u64)(a & 0xffffff) * (b & 0xffffff) >> (c & 31))
TERNARY(mul_s24, u32, u32, u32, u32, sign_extend(a, 24) * sign_extend(b, 24) >> (c & 31))
HOT BINARY(min_u32, u32, u32, u32, a < b ? a : b)
HOT BINARY(min_s32, s32, s32, s32, a < b ? a : b)
BINARY(min_u64, u64, u64, u64, a < b ? a : b)
BINARY(min_s64, s64, s64, s64, a < b ? a : b)
HOT BINARY(max_u32, u32, u32, u32, a > b ? a : b)
HOT BINARY(max_s32, s32, s32, s32, a > b ? a : b)
BINARY(max_u64, u64, u64, u64, a > b ? a : b)
BINARY(max_s64, s64, s64, s64, a > b ? a : b)
/* The manual leaves division by zero unspecified; here it gives all ones. */
BINARY(div_u32, u32, u32, u32, b ? a / b : UINT32_MAX)
BINARY(div_s32, s32, s32, s32, b ? (s64)a / b : -1)
BINARY(div_u64, u64, u64, u64, b ? a / b : UINT64_MAX)
BINARY(div_s64, s64, s64, s64, b == -1 ? (s64)(0 - (u64)a) : b ? a / b : -1)
BINARY(rem_u32, u32, u32, u32, b ? a % b : UINT32_MAX)
BINARY(rem_s32, s32, s32, s32, b ? (s64)a % b : -1)
BINARY(rem_u64, u64, u64, u64, b ? a % b : UINT64_MAX)
BINARY(rem_s64, s64, s64, s64, b == -1 ? 0 : b ? a % b : -1)
TERNARY(carry_32, u32, u32, u32, u32, ((u64)a + b + c) >> 32)
TERNARY(carry_64, u32, u64, u64, u64, ((u128)a + b + c) >> 64)
TERNARY(borrow_32, u32, u32, u32, u32, a < (u64)b + c)
TERNARY(borrow_64, u32, u64, u64, u64, a < (u128)b + c)
TERNARY(dot_product, u32, u32, u32, u32, dot(a, b, c, in->flags))

enum { ADD, SUB, MIN, MAX, DIV, REM };
enum { ADDS = 1, READS_CARRY = 2, OF_24_BITS = 4 };

static ptx_value apply(ptx_decoder *d, int operation, ptx_type type, ptx_value a, ptx_value b) {
  const integer_handlers handlers[] = {
      [ADD] = {add_32, add_32, add_64, add_64},     [SUB] = {sub_32, sub_32, sub_64, sub_64},
      [MIN] = {min_u32, min_s32, min_u64, min_s64}, [MAX] = {max_u32, max_s32, max_u64, max_s64},
      [DIV] = {div_u32, div_s32, div_u64, div_s64}, [REM] = {rem_u32, rem_s32, rem_u64, rem_s64},
  };
  return COMPUTE(d, for_integer(handlers[operation], type), type, a, b);
}

ptx_value ptx_add(ptx_decoder *d, ptx_value a, ptx_value b) {
  return apply(d, ADD, ptx_is_wide(d, a) ? TYPE_U64 : TYPE_U32, a, b);
}

ptx_value ptx_clamp(ptx_decoder *d, ptx_value a, ptx_type from, ptx_type to) {
  const unsigned from_bits = type_bits(from) - type_is_signed(from),
                 to_bits = type_bits(to) - type_is_signed(to);
  if (to_bits < from_bits) a = apply(d, MIN, from, a, ptx_constant(d, low_bits(to_bits), from));
  if (!type_is_signed(from) || (type_is_signed(to) && to_bits >= from_bits)) return a;
  return apply(d, MAX, from, a, ptx_constant(d, type_is_signed(to) ? ~low_bits(to_bits) : 0, from));
}

static ptx_type take_integer_type(ptx_decoder *d) {
  const ptx_type type = ptx_take_type(d);
  ptx_require(d, type >= TYPE_U16 && type <= TYPE_S16X2 && type_bits(type) >= 16);
  return type;
}

/* Addition or subtraction, with the statement's .sat and .cc. */
static ptx_value accumulate(ptx_decoder *d, int operation, ptx_type type, ptx_value a, ptx_value b,
                            bool reads_carry) {
  if (ptx_accept(d, "sat")) {
    ptx_require(d, type == TYPE_S32);
    a = ptx_resize(d, a, type, TYPE_S64);
    const ptx_value sum = apply(d, operation, TYPE_S64, a, ptx_resize(d, b, type, TYPE_S64));
    return ptx_resize(d, ptx_clamp(d, sum, TYPE_S64, type), TYPE_S64, type);
  }
  const bool writes_carry = ptx_accept(d, "cc");
  ptx_value sum = apply(d, operation, type, a, b);
  if (!reads_carry && !writes_carry) return sum;
  const ptx_operand flag = ptx_carry(d);
  const ptx_value carry = reads_carry ? ptx_resize(d, flag.value, TYPE_U32, type) : ptx_constant(d, 0, type);
  if (reads_carry) sum = apply(d, operation, type, sum, carry);
  ptx_handler *overflow =
      operation == ADD ? by_width(type, carry_32, carry_64) : by_width(type, borrow_32, borrow_64);
  if (writes_carry) ptx_assign(d, &flag, COMPUTE(d, overflow, TYPE_U32, a, b, carry));
  return sum;
}

static void decode_binary(ptx_decoder *d, int operation) {
  const ptx_type type = take_integer_type(d), element = type_element(type);
  if (operation <= SUB && !type_is_pair(type)) {
    const ptx_value a = ptx_source(d, 1, type), b = ptx_source(d, 2, type);
    ptx_result(d, accumulate(d, operation, type, a, b, false));
    return;
  }
  const bool relu = ptx_accept(d, "relu");
  ptx_value halves[2];
  for (unsigned i = 0; i <= type_is_pair(type); i++) {
    const ptx_value a = ptx_resize(d, ptx_half(d, ptx_source(d, 1, type), type, i), element, element);
    const ptx_value b = ptx_resize(d, ptx_half(d, ptx_source(d, 2, type), type, i), element, element);
    halves[i] = apply(d, operation, element, a, b);
    if (relu) halves[i] = apply(d, MAX, element, halves[i], ptx_constant(d, 0, element));
  }
  ptx_result(d, type_is_pair(type) ? ptx_join(d, halves[0], halves[1], 16) : halves[0]);
}

static void decode_with_carry(ptx_decoder *d, int operation) {
  const ptx_type type = take_integer_type(d);
  const ptx_value a = ptx_source(d, 1, type), b = ptx_source(d, 2, type);
  ptx_result(d, accumulate(d, operation, type, a, b, true));
}

enum { LOW, HIGH, WIDE };

static ptx_value multiply(ptx_decoder *d, int part, ptx_type type, bool of_24_bits) {
  const ptx_value a = part == LOW ? ptx_source(d, 1, type) : ptx_extended_source(d, 1, type);
  const ptx_value b = part == LOW ? ptx_source(d, 2, type) : ptx_extended_source(d, 2, type);
  if (of_24_bits)
    return COMPUTE(d, type_is_signed(type) ? mul_s24 : mul_u24, type, a, b, ptx_u32(d, part * 16));
  if (part == LOW || type_bits(type) == 16) {
    const ptx_value product = COMPUTE(d, by_width(type, mul_32, mul_64), type, a, b);
    return part == HIGH ? ptx_shift_right(d, product, 16) : product;
  }
  if (part == WIDE)
    return COMPUTE(d, for_integer((integer_handlers){mul_wide_u32, mul_wide_s32}, type), TYPE_B64, a, b);
  return COMPUTE(d, for_integer((integer_handlers){mul_hi_u32, mul_hi_s32, mul_hi_u64, mul_hi_s64}, type),
                 type, a, b);
}

static void decode_multiply(ptx_decoder *d, int variant) {
  const int part = ptx_choose(d, "lo hi wide");
  const ptx_type type = take_integer_type(d);
  ptx_require(d, !type_is_pair(type) && (!(variant & OF_24_BITS) || (type_bits(type) == 32 && part != WIDE)));
  if (variant == ADDS && part == LOW && type_bits(type) <= 32 && !ptx_sees(d, "cc")) {
    ptx_result(
        d, COMPUTE(d, mad_32, type, ptx_source(d, 1, type), ptx_source(d, 2, type), ptx_source(d, 3, type)));
    return;
  }
  const ptx_value product = multiply(d, part, type, variant & OF_24_BITS);
  const ptx_type sum_type = part == WIDE && type_bits(type) == 32 ? TYPE_U64 : type;
  ptx_result(d, variant & ADDS
                    ? accumulate(d, ADD, sum_type, product, ptx_source(d, 3, sum_type), variant & READS_CARRY)
                    : product);
}

static void decode_sign(ptx_decoder *d, int is_abs) {
  const ptx_type type = take_integer_type(d);
  ptx_require(d, type_is_signed(type) && !type_is_pair(type));
  const ptx_value a = ptx_extended_source(d, 1, type),
                  negated = apply(d, SUB, type, ptx_constant(d, 0, type), a);
  ptx_result(d, is_abs ? apply(d, MAX, type, a, negated) : negated);
}

static void decode_sad(ptx_decoder *d, int variant) {
  const ptx_type type = take_integer_type(d);
  const ptx_value a = ptx_extended_source(d, 1, type), b = ptx_extended_source(d, 2, type);
  const ptx_value distance = apply(d, SUB, type, apply(d, MAX, type, a, b), apply(d, MIN, type, a, b));
  ptx_result(d, ptx_add(d, distance, ptx_source(d, 3, type)));
}

static void decode_dot(ptx_decoder *d, int flags) {
  if (flags & DOT_OF_TWO && ptx_choose(d, "lo hi")) flags |= DOT_HIGH;
  if (ptx_choose(d, "u32 s32")) flags |= DOT_A_SIGNED;
  if (ptx_choose(d, "u32 s32")) flags |= DOT_B_SIGNED;
  const ptx_type type = TYPE_B32;
  const ptx_value sum =
      COMPUTE(d, dot_product, type, ptx_source(d, 1, type), ptx_source(d, 2, type), ptx_source(d, 3, type));
  ptx_last_instruction(d)->flags = (uint8_t)flags;
  ptx_result(d, sum);
}

const ptx_opcode ptx_integer_opcodes[] = {
    {"add", decode_binary, ADD, INTEGER_TYPES},
    {"mul", decode_multiply, 0, INTEGER_TYPES},
    {"mad", decode_multiply, ADDS, INTEGER_TYPES},
    {"sub", decode_binary, SUB, INTEGER_TYPES},
    {"min", decode_binary, MIN, INTEGER_TYPES},
    {"max", decode_binary, MAX, INTEGER_TYPES},
    {"div", decode_binary, DIV, INTEGER_TYPES},
    {"rem", decode_binary, REM},
    {"neg", decode_sign, false, INTEGER_TYPES},
    {"abs", decode_sign, true, INTEGER_TYPES},
    {"addc", decode_with_carry, ADD},
    {"subc", decode_with_carry, SUB},
    {"madc", decode_multiply, ADDS | READS_CARRY},
    {"mul24", decode_multiply, OF_24_BITS},
    {"mad24", decode_multiply, OF_24_BITS | ADDS},
    {"sad", decode_sad},
    {"dp4a", decode_dot},
    {"dp2a", decode_dot, DOT_OF_TWO},
    {0},
};
