/* mov, and the instructions that only translate addresses. */
#include <time.h>

#include "emulator/ptx/instructions/lanewise.h"
#include "emulator/ptx/machine/memory.h"

HOT UNARY(copy_32, u32, u32, a)
HOT UNARY(copy_64, u64, u64, a)
HOT UNARY(truncate_64, u32, u64, a)
HOT UNARY(extend_u32, u64, u32, a)
HOT UNARY(extend_s32, s64, s32, a)
HOT UNARY(extend_s16, s32, u32, (int16_t)a)
HOT UNARY(extend_s8, s32, u32, (int8_t)a) /* NOLINT(bugprone-signed-char-misuse) */
HOT BINARY(join_16, u32, u32, u32, (a & 0xffff) | b << 16)
HOT BINARY(join_32, u64, u32, u32, a | (u64)b << 32)
TERNARY(join_narrow, u32, u32, u32, u32, (a & low_bits(c)) | (u64)b << (c & 31))
BINARY(is_in_space, u32, u64, u32, predicate_of(space_of(a) == b))
BINARY(map_32, u32, u32, u32, (a & low_bits(CLUSTER_RANK_SHIFT)) | (b + 1) << CLUSTER_RANK_SHIFT)
BINARY(map_64, u64, u64, u32, (a & ~(u64)(UINT32_MAX << CLUSTER_RANK_SHIFT)) | (b + 1) << CLUSTER_RANK_SHIFT)
UNARY(rank_of, u32, u32, a >> CLUSTER_RANK_SHIFT ? (a >> CLUSTER_RANK_SHIFT) - 1 : warp->block->rank)

static void read_clock(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  const u64 nanoseconds = (u64)time.tv_sec * 1000000000 + (u64)time.tv_nsec;
  FOR_ALL_LANES(lane) lanes_64(warp, in->operands[0])[lane] = nanoseconds;
}

ptx_value ptx_copy(ptx_decoder *d, ptx_value a) {
  return ptx_is_wide(d, a) ? COMPUTE(d, copy_64, TYPE_B64, a) : COMPUTE(d, copy_32, TYPE_B32, a);
}

ptx_value ptx_resize(ptx_decoder *d, ptx_value a, ptx_type from, ptx_type to) {
  const unsigned bits = type_bits(from);
  if (bits == 64) return type_bits(to) == 64 ? a : COMPUTE(d, truncate_64, to, a);
  if (bits < 32 && type_is_signed(from)) {
    a = COMPUTE(d, bits == 16 ? extend_s16 : extend_s8, TYPE_S32, a);
  } else if (bits < 32) {
    a = ptx_bitwise(d, LOGIC_AND, a, ptx_u32(d, (u32)low_bits(bits)));
  }
  return type_bits(to) == 64 ? COMPUTE(d, type_is_signed(from) ? extend_s32 : extend_u32, to, a) : a;
}

static ptx_value bits_from(ptx_decoder *d, ptx_value a, unsigned position) {
  if (position) a = ptx_shift_right(d, a, position);
  return ptx_is_wide(d, a) ? COMPUTE(d, truncate_64, TYPE_B32, a) : a;
}

ptx_value ptx_half(ptx_decoder *d, ptx_value a, ptx_type type, unsigned index) {
  return type_is_pair(type) ? bits_from(d, a, index * type_bits(type) / 2) : a;
}

ptx_value ptx_join(ptx_decoder *d, ptx_value low, ptx_value high, unsigned bits) {
  if (bits == 32) return COMPUTE(d, join_32, TYPE_B64, low, high);
  if (bits == 16) return COMPUTE(d, join_16, TYPE_B32, low, high);
  return COMPUTE(d, join_narrow, TYPE_B32, low, high, ptx_u32(d, bits));
}

static void pack(ptx_decoder *d, const ptx_operand *parts, unsigned bits) {
  ptx_require(d, parts->count == 2 || parts->count == 4);
  ptx_value values[4];
  for (size_t i = 0; i < parts->count; i++) values[i] = ptx_read(d, &parts->items[i], TYPE_B32);
  for (size_t count = parts->count; count > 1; count /= 2) {
    for (size_t i = 0; i < count / 2; i++)
      values[i] = ptx_join(d, values[2 * i], values[2 * i + 1], bits / count);
  }
  ptx_result(d, values[0]);
}

static void unpack(ptx_decoder *d, const ptx_operand *parts, ptx_value whole, unsigned bits) {
  for (size_t i = parts->count; i-- > 0;) {
    if (parts->items[i].kind == OPERAND_SINK) continue;
    ptx_assign(d, &parts->items[i], bits_from(d, whole, (unsigned)(i * bits / parts->count)));
  }
}

static bool is_clock(const ptx_operand *operand) {
  return operand->kind == OPERAND_NAME && (strncmp(operand->name.start, "%clock", 6) == 0 ||
                                           strncmp(operand->name.start, "%globaltimer", 12) == 0);
}

static void decode_mov(ptx_decoder *d, int variant) {
  const ptx_type type = ptx_take_type(d);
  const ptx_operand *to = ptx_operand_at(d, 0), *from = ptx_operand_at(d, 1);
  if (to->kind == OPERAND_LIST && from->kind == OPERAND_LIST) {
    const int width = ptx_accept_any(d, "v2 v4");
    ptx_require(d, to->count == from->count && to->count == (width == 1 ? 4 : 2));
    ptx_value values[4];
    for (size_t i = 0; i < to->count; i++) {
      values[i] = ptx_copy(d, ptx_read(d, &from->items[i], type == TYPE_B128 ? TYPE_B64 : type));
    }
    for (size_t i = to->count; i-- > 0;) ptx_assign(d, &to->items[i], values[i]);
  } else if (to->kind == OPERAND_LIST) {
    unpack(d, to, ptx_read(d, from, type), type_bits(type));
  } else if (from->kind == OPERAND_LIST) {
    ptx_require(d, type_bits(type) <= 64);
    pack(d, from, type_bits(type));
  } else if (is_clock(from)) {
    const ptx_value time = COMPUTE(d, read_clock, TYPE_U64, 0);
    const bool wants_high = memcmp(from->name.start + from->name.size - 3, "_hi", 3) == 0;
    ptx_result(d, type_bits(type) == 64 ? time : bits_from(d, time, wants_high ? 32 : 0));
  } else {
    ptx_result(d, ptx_read(d, from, type));
  }
}

static void decode_cvta(ptx_decoder *d, int variant) {
  const bool to_space = ptx_accept(d, "to");
  const ptx_space space = ptx_take_space(d);
  ptx_require(d, space != SPACE_GENERIC && ptx_take_type(d) == TYPE_U64);
  const ptx_value address = ptx_source(d, 1, TYPE_U64);
  const u64 window = space_has_window(space) ? WINDOW_OF(space) : 0;
  ptx_result(d,
             window ? ptx_add(d, address, ptx_constant(d, to_space ? -window : window, TYPE_U64)) : address);
}

static void decode_isspacep(ptx_decoder *d, int variant) {
  const ptx_space space = ptx_take_space(d);
  ptx_require(d, space != SPACE_GENERIC && space != SPACE_CONST);
  const ptx_value wanted = ptx_u32(d, space == SPACE_CLUSTER ? SPACE_SHARED : space);
  ptx_result(d, COMPUTE(d, is_in_space, TYPE_PRED, ptx_source(d, 1, TYPE_U64), wanted));
}

static void decode_mapa(ptx_decoder *d, int variant) {
  ptx_accept(d, "shared::cluster");
  const ptx_type type = ptx_take_type(d);
  ptx_result(d, COMPUTE(d, by_width(type, map_32, map_64), type, ptx_source(d, 1, type),
                        ptx_source(d, 2, TYPE_U32)));
}

static void decode_getctarank(ptx_decoder *d, int variant) {
  ptx_accept(d, "shared::cluster");
  ptx_take_type(d);
  ptx_result(d, COMPUTE(d, rank_of, TYPE_U32, ptx_source(d, 1, TYPE_U32)));
}

const ptx_opcode ptx_move_opcodes[] = {
    {"mov", decode_mov},
    {"cvta", decode_cvta},
    {"isspacep", decode_isspacep},
    {"mapa", decode_mapa},
    {"getctarank", decode_getctarank},
    {0},
};
