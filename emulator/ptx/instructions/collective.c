/* Instructions that exchange values between the lanes of a warp. */
#include "emulator/ptx/instructions/atomic.h"
#include "emulator/ptx/instructions/lanewise.h"

enum { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BUTTERFLY, SHUFFLE_INDEX };
enum { VOTE_ALL, VOTE_ANY, VOTE_UNIFORM, VOTE_BALLOT };
enum { REDUX_ABSOLUTE = 1, REDUX_PROPAGATES_NAN = 2 };

/* The members of `lane` that run the instruction with it. */
static u32 members_of(const ptx_warp *warp, const ptx_instruction *in, unsigned lane, u32 mask) {
  const u32 members = lanes_32(warp, in->operands[MEMBERS_OPERAND])[lane];
  if (!(members >> lane & 1))
    ptx_fault(warp, lane, PTX_ILLEGAL_INSTRUCTION, "the lane is not in its member mask %#x", members);
  return members & mask;
}

static ALWAYS_INLINE void write_lanes(const ptx_warp *warp, u32 operand, u32 mask,
                                      const u32 values[WARP_SIZE]) {
  u32 *to = lanes_32(warp, operand);
  FOR_ALL_LANES(lane) to[lane] ^= (to[lane] ^ values[lane]) & predicate_of(mask & ptx_lane_bits[lane]);
}

/* Reading from a lane that does not take part is undefined, and gives poison. */
HOT static void shuffle(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  const u32 *values = lanes_32(warp, in->operands[1]), *b = lanes_32(warp, in->operands[2]),
            *c = lanes_32(warp, in->operands[3]);
  const unsigned mode = in->operation;
  const u32 is_up = predicate_of(mode == SHUFFLE_UP), is_down = predicate_of(mode == SHUFFLE_DOWN);
  const u32 is_butterfly = predicate_of(mode == SHUFFLE_BUTTERFLY),
            is_index = predicate_of(mode == SHUFFLE_INDEX);
  u32 sources[WARP_SIZE], in_range[WARP_SIZE], results[WARP_SIZE];
  FOR_ALL_LANES(lane) {
    const u32 step = b[lane] & 31, segment = c[lane] >> 8 & 31,
              limit = (lane & segment) | (c[lane] & 31 & ~segment);
    const u32 source = (is_up & (lane - step)) | (is_down & (lane + step)) | (is_butterfly & (lane ^ step)) |
                       (is_index & ((lane & segment) | (step & ~segment)));
    in_range[lane] = predicate_of((s32)(source ^ is_up) <= (s32)(limit ^ is_up));
    sources[lane] = (source & in_range[lane]) | (lane & ~in_range[lane]);
  }
  FOR_ALL_LANES(lane) results[lane] = values[sources[lane]];
  if (mask != ALL_LANES) {
    FOR_EACH_LANE (lane, mask) results[lane] |= predicate_of(!(mask >> sources[lane] & 1));
  }
  write_lanes(warp, in->operands[0], mask, results);
  if (in->list_count) write_lanes(warp, in->list[0], mask, in_range);
}

static void vote(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  const u32 ayes = true_lanes(warp, in->operands[1]);
  FOR_EACH_LANE (lane, mask) {
    const u32 members = members_of(warp, in, lane, mask), ballot = ayes & members;
    const u32 results[] = {predicate_of(ballot == members), predicate_of(ballot),
                           predicate_of(!ballot || ballot == members), ballot};
    lanes_32(warp, in->operands[0])[lane] = results[in->operation];
  }
}

static void match(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  const u64 *values = lanes_64(warp, in->operands[1]);
  FOR_EACH_LANE (lane, mask) {
    const u32 members = members_of(warp, in, lane, mask);
    u32 same = 0;
    for (unsigned other = 0; other < WARP_SIZE; other++)
      same |= (u32)(values[other] == values[lane]) << other;
    same &= members;
    lanes_32(warp, in->operands[0])[lane] = in->operation && same != members ? 0 : same;
    if (in->list_count) lanes_32(warp, in->list[0])[lane] = predicate_of(same == members);
  }
}

static void reduce(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  const u32 *values = lanes_32(warp, in->operands[1]);
  for (u32 left = mask; left;) {
    const u32 members = members_of(warp, in, first_lane(left), mask);
    u32 result = values[first_lane(members)];
    FOR_EACH_LANE (lane, members & (members - 1))
      result = (u32)ptx_atomic_combine(in->operation, in->type, result, values[lane]);
    FOR_EACH_LANE (lane, members) lanes_32(warp, in->operands[0])[lane] = result;
    left &= ~members;
  }
}

/* Of floats' bits. A NaN is left out unless the instruction says otherwise, and -0 is below +0. */
static u32 extreme_of(const ptx_instruction *in, const u32 *values, u32 members) {
  const u32 sign = 1U << 31, infinity = 0x7f800000, nan = 0x7fffffff;
  u32 best = nan, best_rank = 0;
  FOR_EACH_LANE (lane, members) {
    const u32 value = in->flags & REDUX_ABSOLUTE ? values[lane] & ~sign : values[lane];
    const bool is_nan = (value & ~sign) > infinity;
    if (is_nan && in->flags & REDUX_PROPAGATES_NAN) return nan;
    const u32 order = value & sign ? ~value : value | sign;
    const u32 rank = in->operation == ATOMIC_MAX ? order : ~order;
    if (is_nan || rank < best_rank) continue;
    best = value;
    best_rank = rank;
  }
  return best;
}

static void reduce_floats(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  for (u32 left = mask; left;) {
    const u32 members = members_of(warp, in, first_lane(left), mask);
    const u32 result = extreme_of(in, lanes_32(warp, in->operands[1]), members);
    FOR_EACH_LANE (lane, members) lanes_32(warp, in->operands[0])[lane] = result;
    left &= ~members;
  }
}

static void elect(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  FOR_EACH_LANE (lane, mask) {
    const u32 leader = first_lane(members_of(warp, in, lane, mask));
    lanes_32(warp, in->operands[0])[lane] = leader;
    if (in->list_count) lanes_32(warp, in->list[0])[lane] = predicate_of(lane == leader);
  }
}

static void read_active_mask(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  FOR_EACH_LANE (lane, mask) lanes_32(warp, in->operands[0])[lane] = mask;
}

/* The first operand is d or d|p, and the last is the member mask. */
static void emit_collective(ptx_decoder *d, ptx_instruction in, size_t members_index) {
  ptx_require(d, ptx_accept(d, "sync"));
  const ptx_operand *to = ptx_operand_at(d, 0);
  in.operands[0] = ptx_target(d, to, TYPE_B32);
  in.operands[MEMBERS_OPERAND] = ptx_source(d, members_index, TYPE_B32);
  if (to->second) ptx_list_targets(d, &in, to->second, 1, TYPE_PRED);
  in.flow = FLOW_CONVERGENT;
  ptx_emit(d, in);
}

static void decode_shfl(ptx_decoder *d, int variant) {
  ptx_require(d, ptx_accept(d, "b32"));
  ptx_instruction in = {.run = shuffle, .operation = ptx_choose(d, "up down bfly idx")};
  for (size_t i = 1; i <= 3; i++) in.operands[i] = ptx_source(d, i, TYPE_B32);
  emit_collective(d, in, 4);
}

static void decode_vote(ptx_decoder *d, int variant) {
  const int mode = ptx_choose(d, "all any uni ballot");
  ptx_require(d, ptx_accept(d, mode == VOTE_BALLOT ? "b32" : "pred"));
  emit_collective(
      d, (ptx_instruction){.run = vote, .operands = {0, ptx_source(d, 1, TYPE_PRED)}, .operation = mode}, 2);
}

static void decode_match(ptx_decoder *d, int variant) {
  const ptx_type type = ptx_take_type(d);
  const ptx_value value = ptx_resize(d, ptx_source(d, 1, type), type, TYPE_B64);
  emit_collective(
      d, (ptx_instruction){.run = match, .operands = {0, value}, .operation = ptx_choose(d, "any all")}, 2);
}

static void decode_redux(ptx_decoder *d, int variant) {
  const ptx_atomic operation = ptx_choose(d, PTX_ATOMIC_NAMES);
  const ptx_type type = ptx_take_type(d);
  ptx_require(d, operation <= ATOMIC_XOR && type_bits(type) == 32);
  ptx_instruction in = {
      .run = reduce, .operands = {0, ptx_source(d, 1, type)}, .type = type, .operation = operation};
  if (type == TYPE_F32) {
    ptx_require(d, operation == ATOMIC_MIN || operation == ATOMIC_MAX);
    in.run = reduce_floats;
    in.flags =
        (ptx_accept(d, "abs") ? REDUX_ABSOLUTE : 0) | (ptx_accept(d, "NaN") ? REDUX_PROPAGATES_NAN : 0);
  }
  emit_collective(d, in, 2);
}

static void decode_elect(ptx_decoder *d, int variant) {
  emit_collective(d, (ptx_instruction){elect}, 1);
}

static void decode_activemask(ptx_decoder *d, int variant) {
  ptx_require(d, ptx_accept(d, "b32"));
  ptx_emit(d, (ptx_instruction){.run = read_active_mask,
                                .operands = {ptx_target(d, ptx_operand_at(d, 0), TYPE_B32)},
                                .flow = FLOW_MASKED});
}

const ptx_opcode ptx_collective_opcodes[] = {
    {"shfl", decode_shfl},
    {"vote", decode_vote},
    {"match", decode_match},
    {"redux", decode_redux},
    {"elect", decode_elect},
    {"activemask", decode_activemask},
    {0},
};
