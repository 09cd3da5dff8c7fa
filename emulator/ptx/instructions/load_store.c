/* ld and st. The instruction's list holds one register for each element of the vector. */
#include "emulator/ptx/instructions/atomic.h"
#include "emulator/ptx/instructions/lanewise.h"
#include "emulator/ptx/instructions/pending.h"

enum { MAX_VECTOR = 8 };

static ALWAYS_INLINE u64 read_bytes(const uint8_t *from, unsigned size) {
  u64 bits = 0;
  memcpy(&bits, from, size);
  return bits;
}

/* Whole vectors are gathered first, since separating contiguous ones into registers vectorises. */
static ALWAYS_INLINE void load_words(ptx_warp *warp, const ptx_instruction *in,
                                     uint8_t *const pointers[WARP_SIZE], ptx_layout layout, size_t count) {
  _Alignas(64) u32 gathered[4 * WARP_SIZE];
  const u32 *words = layout == LAYOUT_CONSECUTIVE ? (const u32 *)pointers[0] : gathered;
  for (size_t lane = 0; words == gathered && lane < WARP_SIZE; lane++) {
    memcpy(gathered + lane * count, pointers[lane], count * sizeof(u32));
  }
  u32 *x = lanes_32(warp, in->list[0]), *y = lanes_32(warp, in->list[1]);
  u32 *z = lanes_32(warp, in->list[count - 2]), *w = lanes_32(warp, in->list[count - 1]);
  FOR_ALL_LANES(lane) {
    x[lane] = words[lane * count];
    y[lane] = words[lane * count + 1];
    if (count == 2) continue;
    z[lane] = words[lane * count + 2];
    w[lane] = words[lane * count + 3];
  }
}

static ALWAYS_INLINE void load(ptx_warp *warp, const ptx_instruction *in, uint32_t mask, unsigned size,
                               unsigned count) {
  _Alignas(64) uint8_t *pointers[WARP_SIZE];
  const ptx_layout layout = locate_operand(warp, in, mask, size * count, PTX_ACCESS_READ, pointers);
  if (size == 4 && (count == 2 || count == 4) && mask == ALL_LANES && layout != LAYOUT_UNIFORM) {
    count == 2 ? load_words(warp, in, pointers, layout, 2) : load_words(warp, in, pointers, layout, 4);
    return;
  }
  for (unsigned i = 0; i < count; i++) {
    u32 *narrow = lanes_32(warp, in->list[i]);
    u64 *wide = lanes_64(warp, in->list[i]);
#define SET(lane, bits) (size == 8 ? (void)(wide[lane] = (bits)) : (void)(narrow[lane] = (u32)(bits)))
    if (layout == LAYOUT_UNIFORM) {
      const u64 bits = read_bytes(pointers[0] + i * size, size);
      FOR_ALL_LANES(lane) SET(lane, bits);
    } else if (layout == LAYOUT_CONSECUTIVE && count == 1) {
      const uint8_t *first = pointers[0];
      FOR_ALL_LANES(lane) SET(lane, read_bytes(first + (size_t)lane * size, size));
    } else if (mask == ALL_LANES) {
      FOR_ALL_LANES(lane) SET(lane, read_bytes(pointers[lane] + i * size, size));
    } else {
      FOR_EACH_LANE (lane, mask) SET(lane, read_bytes(pointers[lane] + i * size, size));
    }
#undef SET
  }
}

static ALWAYS_INLINE void store(ptx_warp *warp, const ptx_instruction *in, uint32_t mask, unsigned size,
                                unsigned count) {
  _Alignas(64) uint8_t *pointers[WARP_SIZE];
  const ptx_layout layout = locate_operand(warp, in, mask, size * count, PTX_ACCESS_WRITE, pointers);
  const size_t stride = size == 8 ? 8 : 4;
  warp->worker->has_progressed |= in->space != SPACE_LOCAL;
  for (unsigned i = 0; i < count; i++) {
    const uint8_t *values = lanes_of(warp, in->list[i]);
    if (layout == LAYOUT_CONSECUTIVE && count == 1 && size == stride) {
      memcpy(pointers[0], values, WARP_SIZE * stride);
    } else if (mask == ALL_LANES) {
      for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        memcpy(pointers[lane] + i * size, values + lane * stride, size);
    } else {
      FOR_EACH_LANE (lane, mask) memcpy(pointers[lane] + i * size, values + lane * stride, size);
    }
  }
}

#define TRANSFERS(size)                                                                    \
  HOT static void load_##size(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {  \
    load(warp, in, mask, size, in->list_count);                                            \
  }                                                                                        \
  HOT static void store_##size(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) { \
    store(warp, in, mask, size, in->list_count);                                           \
  }

TRANSFERS(1)
TRANSFERS(2)
TRANSFERS(4)
TRANSFERS(8)

static void load_ordered(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  const unsigned size = type_bytes(in->type);
  uint8_t *pointers[WARP_SIZE];
  locate_operand(warp, in, mask, size * in->list_count, PTX_ACCESS_SYNCHRONIZING, pointers);
  FOR_EACH_LANE (lane, mask) {
    for (unsigned i = 0; i < in->list_count; i++) {
      const u64 bits = ptx_atomic_load(pointers[lane] + i * size, size);
      write_lane(warp, in->list[i], lane, size == 8, bits);
      note_poll(warp, (uintptr_t)pointers[lane], bits);
    }
  }
}

static void store_ordered(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  const unsigned size = type_bytes(in->type);
  uint8_t *pointers[WARP_SIZE];
  locate_operand(warp, in, mask, size * in->list_count, PTX_ACCESS_SYNCHRONIZING, pointers);
  warp->worker->has_progressed = true;
  FOR_EACH_LANE (lane, mask) {
    for (unsigned i = 0; i < in->list_count; i++) {
      u64 old = ptx_atomic_load(pointers[lane] + i * size, size);
      while (!ptx_atomic_replace(pointers[lane] + i * size, size, &old,
                                 read_lane(warp, in->list[i], lane, size == 8)))
        continue;
    }
  }
}

typedef struct {
  ptx_instruction in;
  ptx_type type;
  size_t count;
} transfer;

static transfer take_transfer(ptx_decoder *d, bool is_store) {
  ptx_handler *const handlers[][2] = {
      {load_1, store_1}, {load_2, store_2}, {load_4, store_4}, {load_8, store_8}};
  ptx_take_cache_hints(d);
  const bool is_ordered = ptx_take_ordering(d);
  const ptx_space space = ptx_take_space(d);
  transfer t = {.count = (size_t)1 << (1 + ptx_accept_any(d, "v2 v4 v8")), .type = ptx_take_type(d)};
  if (t.type == TYPE_B128) t = (transfer){.count = t.count * 2, .type = TYPE_B64};
  ptx_require(d, type_bytes(t.type) && t.type != TYPE_PRED &&
                     t.count * type_bytes(t.type) <= MAX_VECTOR_BYTES && t.count <= MAX_VECTOR);
  ptx_handler *run = handlers[__builtin_ctz(type_bytes(t.type))][is_store];
  if (is_ordered) run = is_store ? store_ordered : load_ordered;
  t.in = ptx_access_at(d, run, ptx_read_address(d, !is_store, space));
  t.in.type = t.type;
  ptx_program_of(d)->polls |= is_ordered && !is_store;
  return t;
}

static void decode_ld(ptx_decoder *d, int variant) {
  transfer t = take_transfer(d, false);
  t.in.is_read_only = ptx_accept(d, "nc");
  const ptx_operand *to = ptx_operand_at(d, 0);
  ptx_require(d, operand_length(to) == t.count);
  /* A load fills the upper bits of a 32-bit register with zeros; any other extension takes a second step. */
  const ptx_type declared = operand_item(to, 0)->type;
  const bool extends =
      type_bits(declared) > type_bits(t.type) && (type_is_signed(t.type) || type_bits(declared) == 64);
  ptx_value loaded[MAX_VECTOR];
  t.in.list = ptx_keep(d, t.count * sizeof *t.in.list);
  t.in.list_count = (uint16_t)t.count;
  for (size_t i = 0; i < t.count; i++)
    t.in.list[i] = loaded[i] = ptx_target(d, extends ? NULL : operand_item(to, i), t.type);
  ptx_emit(d, t.in);
  for (size_t i = 0; extends && i < t.count; i++) {
    ptx_assign(d, operand_item(to, i), ptx_resize(d, loaded[i] & ~WRITTEN, t.type, declared));
  }
}

static void decode_st(ptx_decoder *d, int variant) {
  transfer t = take_transfer(d, true);
  ptx_list_sources(d, &t.in, ptx_operand_at(d, 1), t.count, t.type);
  ptx_emit(d, t.in);
  ptx_decode_completion(d, t.in.space, t.count * type_bytes(t.type));
}

/* The emulator has no caches. */
static void decode_cache_control(ptx_decoder *d, int variant) {
  ptx_ignore_rest(d);
}

static void decode_createpolicy(ptx_decoder *d, int variant) {
  ptx_ignore_rest(d);
  ptx_result(d, ptx_constant(d, 0, TYPE_B64));
}

const ptx_opcode ptx_load_store_opcodes[] = {
    {"ld", decode_ld},
    {"st", decode_st},
    {"ldu", decode_ld},
    {"prefetch", decode_cache_control},
    {"prefetchu", decode_cache_control},
    {"applypriority", decode_cache_control},
    {"discard", decode_cache_control},
    {"createpolicy", decode_createpolicy},
    {0},
};
