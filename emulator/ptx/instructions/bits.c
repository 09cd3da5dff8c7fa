/* Logic, shifts and bit fields. */
#include "emulator/ptx/instructions/lanewise.h"

static u64 reverse(u64 bits) {
  bits = (bits & 0x5555555555555555) << 1 | (bits >> 1 & 0x5555555555555555);
  bits = (bits & 0x3333333333333333) << 2 | (bits >> 2 & 0x3333333333333333);
  return __builtin_bswap64((bits & 0x0f0f0f0f0f0f0f0f) << 4 | (bits >> 4 & 0x0f0f0f0f0f0f0f0f));
}

/* `value` is extended to 64 bits by its sign, or by zeros. */
static u64 extract(u64 value, u32 position, u32 length, bool is_signed) {
  if (!length) return 0;
  if (!is_signed) return position < 64 ? value >> position & low_bits(length) : 0;
  return (u64)sign_extend((u64)((s64)value >> (position < 64 ? position : 63)), length < 64 ? length : 64);
}

static u32 highest_bit(u64 value, const ptx_instruction *in) {
  if (type_is_signed(in->type) && value >> 63) value = ~value;
  if (!value) return UINT32_MAX;
  const u32 position = 63 - (u32)__builtin_clzll(value);
  return in->flags ? type_bits(in->type) - 1 - position : position;
}

static u32 nth_set_bit(u32 bits, u32 base, s32 offset) {
  if (!offset) return base < 32 && bits >> base & 1 ? base : UINT32_MAX;
  const s32 step = offset > 0 ? 1 : -1;
  for (u32 position = base; position < 32; position += (u32)step) {
    if (bits >> position & 1 && !(offset -= step)) return position;
  }
  return UINT32_MAX;
}

static ALWAYS_INLINE u32 pick_byte(u32 a, u32 b, u32 selector) {
  const u32 byte = (selector & 4 ? b : a) >> (selector & 3) * 8 & 0xff;
  return selector & 8 ? -(byte >> 7) & 0xff : byte;
}

static ALWAYS_INLINE u32 permute(u32 a, u32 b, u32 c) {
  return pick_byte(a, b, c) | pick_byte(a, b, c >> 4) << 8 | pick_byte(a, b, c >> 8) << 16 |
         pick_byte(a, b, c >> 12) << 24;
}

/* The selectors that prmt's modes stand for: f4e, b4e, rc8, ecl, ecr and rc16. */
static const uint16_t mode_selectors[6][4] = {
    {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123}, {0x0000, 0x1111, 0x2222, 0x3333},
    {0x3210, 0x3211, 0x3222, 0x3333}, {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232},
};

static u32 look_up(u32 a, u32 b, u32 c, unsigned table) {
  u32 result = 0;
  for (unsigned row = 0; row < 8; row++) {
    if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  return result;
}

HOT BINARY(and_32, u32, u32, u32, (a & b))
HOT BINARY(and_64, u64, u64, u64, (a & b))
HOT BINARY(or_32, u32, u32, u32, a | b)
HOT BINARY(or_64, u64, u64, u64, a | b)
HOT BINARY(xor_32, u32, u32, u32, a ^ b)
HOT BINARY(xor_64, u64, u64, u64, a ^ b)
HOT BINARY(shl_32, u32, u32, u32, a << (b & 31) & predicate_of(b < 32))
HOT BINARY(shl_64, u64, u64, u32, a << (u64)(b & 63) & -(u64)(b < 64))
HOT BINARY(shr_u32, u32, u32, u32, a >> (b & 31) & predicate_of(b < 32))
HOT BINARY(shr_s32, s32, s32, u32, a >> (b < 31 ? b : 31))
HOT BINARY(shr_u64, u64, u64, u32, a >> (u64)(b & 63) & -(u64)(b < 64))
BINARY(shr_s64, s64, s64, u32, a >> (b < 63 ? b : 63))
HOT TERNARY(funnel_left, u32, u32, u32, u32, b << (c & 31) | a >> 1 >> (~c & 31))
HOT TERNARY(funnel_right, u32, u32, u32, u32, a >> (c & 31) | b << 1 << (~c & 31))
TERNARY(funnel_left_clamped, u32, u32, u32, u32, ((u64)b << 32 | a) << (c < 32 ? c : 32) >> 32)
TERNARY(funnel_right_clamped, u32, u32, u32, u32, ((u64)b << 32 | a) >> (c < 32 ? c : 32))
TERNARY(extract_field, u64, u64, u32, u32, extract(a, b & 0xff, c & 0xff, type_is_signed(in->type)))
BINARY(field_mask, u64, u32, u32, a < 64 ? low_bits(b) << a : 0)
UNARY(count_ones, u32, u64, __builtin_popcountll(a))
UNARY(count_zeros, u32, u64, (a ? __builtin_clzll(a) : 64) - (64 - type_bits(in->type)))
UNARY(find_highest, u32, u64, highest_bit(a, in))
UNARY(reverse_bits, u64, u64, reverse(a) >> (64 - type_bits(in->type)))
TERNARY(find_nth, u32, u32, u32, s32, nth_set_bit(a, b, c))
HOT TERNARY(permute_bytes, u32, u32, u32, u32, permute(a, b, c))
UNARY(mode_selector, u32, u32, mode_selectors[in->flags][a & 3])
TERNARY(logic_table, u32, u32, u32, u32, look_up(a, b, c, in->flags))

ptx_value ptx_bitwise(ptx_decoder *d, ptx_logic logic, ptx_value a, ptx_value b) {
  ptx_handler *const handlers[][2] = {{and_32, and_64}, {or_32, or_64}, {xor_32, xor_64}};
  return COMPUTE(d, handlers[logic][ptx_is_wide(d, a)], ptx_is_wide(d, a) ? TYPE_B64 : TYPE_B32, a, b);
}

ptx_value ptx_not(ptx_decoder *d, ptx_value a) {
  return ptx_bitwise(d, LOGIC_XOR, a, ptx_constant(d, UINT64_MAX, ptx_is_wide(d, a) ? TYPE_B64 : TYPE_B32));
}

ptx_value ptx_shift_right(ptx_decoder *d, ptx_value a, uint32_t count) {
  const ptx_type type = ptx_is_wide(d, a) ? TYPE_U64 : TYPE_U32;
  return COMPUTE(d, by_width(type, shr_u32, shr_u64), type, a, ptx_u32(d, count));
}

static ptx_value masked(ptx_decoder *d, ptx_value a, u32 mask) {
  return ptx_bitwise(d, LOGIC_AND, a, ptx_u32(d, mask));
}

/* Gives the last instruction what its handler reads from it, and passes on its result. */
static ptx_value configured(ptx_decoder *d, ptx_value result, ptx_type type, unsigned flags) {
  ptx_last_instruction(d)->type = type;
  ptx_last_instruction(d)->flags = (uint8_t)flags;
  return result;
}

static ptx_type take_word_type(ptx_decoder *d) {
  const ptx_type type = ptx_take_type(d);
  ptx_require(d, !type_is_float(type) && !type_is_pair(type) && type_bits(type) >= 16);
  return type;
}

static ptx_value source_as_64_bits(ptx_decoder *d, size_t index, ptx_type type) {
  return ptx_resize(d, ptx_source(d, index, type), type, TYPE_B64);
}

static void decode_logic(ptx_decoder *d, int logic) {
  const ptx_type type = take_word_type(d);
  const ptx_value a = ptx_source(d, 1, type);
  ptx_result(d, ptx_bitwise(d, logic, a, ptx_source(d, 2, type)));
}

static void decode_not(ptx_decoder *d, int variant) {
  ptx_result(d, ptx_not(d, ptx_source(d, 1, take_word_type(d))));
}

static void decode_cnot(ptx_decoder *d, int variant) {
  const ptx_type type = take_word_type(d);
  const ptx_value zero = ptx_constant(d, 0, type);
  ptx_result(
      d, ptx_select(d, ptx_constant(d, 1, type), zero, ptx_equal(d, ptx_extended_source(d, 1, type), zero)));
}

static void decode_shift(ptx_decoder *d, int is_left) {
  const ptx_type type = take_word_type(d);
  const ptx_value a = is_left ? ptx_source(d, 1, type) : ptx_extended_source(d, 1, type);
  ptx_handler *right = for_integer((integer_handlers){shr_u32, shr_s32, shr_u64, shr_s64}, type);
  ptx_result(
      d, COMPUTE(d, is_left ? by_width(type, shl_32, shl_64) : right, type, a, ptx_source(d, 2, TYPE_U32)));
}

static ptx_value of_three_words(ptx_decoder *d, ptx_handler *run, size_t first) {
  const ptx_type type = TYPE_B32;
  ptx_require(d, ptx_take_type(d) == type);
  return COMPUTE(d, run, type, ptx_source(d, first, type), ptx_source(d, first + 1, type),
                 ptx_source(d, first + 2, type));
}

static void decode_shf(ptx_decoder *d, int variant) {
  ptx_handler *const handlers[][2] = {{funnel_left, funnel_left_clamped},
                                      {funnel_right, funnel_right_clamped}};
  ptx_result(d, of_three_words(d, handlers[ptx_choose(d, "l r")][ptx_choose(d, "wrap clamp")], 1));
}

static void decode_fns(ptx_decoder *d, int variant) {
  ptx_result(d, of_three_words(d, find_nth, 1));
}

static void decode_lop3(ptx_decoder *d, int variant) {
  ptx_result(d, configured(d, of_three_words(d, logic_table, 1), TYPE_B32, (unsigned)ptx_immediate(d, 4)));
}

/* Index arithmetic is full of constant fields, which two shifts extract. */
static ptx_value extract_constant_field(ptx_decoder *d, ptx_type type, u32 position, u32 length) {
  const u32 bits = type_bits(type);
  const ptx_value raised = COMPUTE(d, by_width(type, shl_32, shl_64), type, ptx_source(d, 1, type),
                                   ptx_u32(d, bits - position - length));
  ptx_handler *lower = for_integer((integer_handlers){shr_u32, shr_s32, shr_u64, shr_s64}, type);
  return COMPUTE(d, lower, type, raised, ptx_u32(d, bits - length));
}

static ptx_value extract_any_field(ptx_decoder *d, ptx_type type, ptx_value position, ptx_value length) {
  const ptx_value field =
      COMPUTE(d, extract_field, TYPE_B64, source_as_64_bits(d, 1, type), position, length);
  return ptx_resize(d, configured(d, field, type, 0), TYPE_B64, type);
}

static void decode_bfe(ptx_decoder *d, int variant) {
  const ptx_type type = take_word_type(d);
  ptx_require(d, type_bits(type) >= 32);
  const ptx_operand *position = ptx_operand_at(d, 2), *length = ptx_operand_at(d, 3);
  const u32 first = position->literal.bits & 0xff, count = length->literal.bits & 0xff;
  if (position->kind == OPERAND_LITERAL && count && first + count <= type_bits(type)) {
    ptx_result(d, extract_constant_field(d, type, first, count));
  } else {
    ptx_result(d, extract_any_field(d, type, ptx_read(d, position, TYPE_U32), ptx_read(d, length, TYPE_U32)));
  }
}

static void decode_szext(ptx_decoder *d, int variant) {
  const bool wraps = ptx_choose(d, "clamp wrap");
  const ptx_value length = ptx_source(d, 2, TYPE_U32);
  const ptx_value limited = wraps ? masked(d, length, 31) : ptx_clamp(d, length, TYPE_U32, TYPE_U8);
  ptx_result(d, extract_any_field(d, take_word_type(d), ptx_u32(d, 0), limited));
}

static void decode_bfi(ptx_decoder *d, int variant) {
  const ptx_type type = take_word_type(d);
  const ptx_value position = masked(d, ptx_source(d, 3, TYPE_U32), 0xff),
                  length = masked(d, ptx_source(d, 4, TYPE_U32), 0xff);
  const ptx_value mask = ptx_resize(d, COMPUTE(d, field_mask, TYPE_B64, position, length), TYPE_B64, type);
  const ptx_value field = COMPUTE(d, by_width(type, shl_32, shl_64), type, ptx_source(d, 1, type), position);
  const ptx_value base = ptx_source(d, 2, type);
  const ptx_value changes = ptx_bitwise(d, LOGIC_AND, ptx_bitwise(d, LOGIC_XOR, base, field), mask);
  ptx_result(d, ptx_bitwise(d, LOGIC_XOR, base, changes));
}

static void decode_bmsk(ptx_decoder *d, int variant) {
  const u32 limit = ptx_choose(d, "clamp wrap") ? 31 : UINT32_MAX;
  const ptx_type type = take_word_type(d);
  const ptx_value position = masked(d, ptx_source(d, 1, type), limit),
                  length = masked(d, ptx_source(d, 2, type), limit);
  ptx_result(d, ptx_resize(d, COMPUTE(d, field_mask, TYPE_B64, position, length), TYPE_B64, type));
}

enum { POPC, CLZ, BFIND };

static void decode_count(ptx_decoder *d, int variant) {
  ptx_handler *const handlers[] = {count_ones, count_zeros, find_highest};
  const ptx_type type = take_word_type(d);
  const ptx_value count = COMPUTE(d, handlers[variant], TYPE_U32, source_as_64_bits(d, 1, type));
  ptx_result(d, configured(d, count, type, variant == BFIND && ptx_accept(d, "shiftamt")));
}

static void decode_brev(ptx_decoder *d, int variant) {
  const ptx_type type = take_word_type(d);
  const ptx_value reversed = COMPUTE(d, reverse_bits, TYPE_B64, source_as_64_bits(d, 1, type));
  ptx_result(d, ptx_resize(d, configured(d, reversed, type, 0), TYPE_B64, type));
}

static void decode_prmt(ptx_decoder *d, int variant) {
  const ptx_type type = take_word_type(d);
  ptx_require(d, type == TYPE_B32);
  const int mode = ptx_accept_any(d, "f4e b4e rc8 ecl ecr rc16");
  ptx_value selector = ptx_source(d, 3, type);
  if (mode >= 0) selector = configured(d, COMPUTE(d, mode_selector, type, selector), type, (unsigned)mode);
  ptx_result(d, COMPUTE(d, permute_bytes, type, ptx_source(d, 1, type), ptx_source(d, 2, type), selector));
}

const ptx_opcode ptx_bit_opcodes[] = {
    {"and", decode_logic, LOGIC_AND},
    {"or", decode_logic, LOGIC_OR},
    {"xor", decode_logic, LOGIC_XOR},
    {"shl", decode_shift, true},
    {"shr", decode_shift, false},
    {"not", decode_not},
    {"cnot", decode_cnot},
    {"shf", decode_shf},
    {"bfe", decode_bfe},
    {"bfi", decode_bfi},
    {"prmt", decode_prmt},
    {"lop3", decode_lop3},
    {"popc", decode_count, POPC},
    {"clz", decode_count, CLZ},
    {"bfind", decode_count, BFIND},
    {"brev", decode_brev},
    {"fns", decode_fns},
    {"szext", decode_szext},
    {"bmsk", decode_bmsk},
    {0},
};
