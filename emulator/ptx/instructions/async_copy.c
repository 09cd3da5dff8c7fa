/* cp.async: small copies from global to shared memory, which each thread commits in groups. */
#include "emulator/ptx/instructions/lanewise.h"
#include "emulator/ptx/instructions/pending.h"

typedef struct ptx_pending_copy {
  u32 lanes; /* that have yet to copy */
  u32 size;
  u32 groups[WARP_SIZE];
  u32 source_sizes[WARP_SIZE]; /* the rest is filled with zeros */
  uint8_t *to[WARP_SIZE];
  uint8_t *from[WARP_SIZE];
} ptx_pending_copy;

/* Operands: the destination, the source's generic address and how much of it to read. The flags are the size.
 */
HOT static void issue(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  ptx_pending_copy *copy = PTX_PUSH(&warp->worker->pool, warp->copies);
  const u32 size = in->flags;
  copy->lanes = mask;
  copy->size = size;
  memcpy(copy->groups, warp->copy_groups, sizeof copy->groups);
  memcpy(copy->source_sizes, lanes_32(warp, in->operands[2]), sizeof copy->source_sizes);
  u32 whole = 0, partial = 0;
  FOR_ALL_LANES(lane) {
    whole |= predicate_of(copy->source_sizes[lane] == size) & ptx_lane_bits[lane];
    partial |= predicate_of(copy->source_sizes[lane] != 0) & ptx_lane_bits[lane];
  }
  ptx_request request = {.space = SPACE_GLOBAL, .kind = PTX_ACCESS_READ, .size = size, .alignment = size};
  if (whole & mask)
    ptx_locate_lanes(warp, (ptx_addresses){.operand = in->operands[1], .offset = 0, .is_wide = true},
                     whole & mask, request, copy->from);
  FOR_EACH_LANE (lane, partial & ~whole & mask) {
    request.size = copy->source_sizes[lane];
    if (request.size > size)
      ptx_fault(warp, lane, PTX_ILLEGAL_INSTRUCTION, "a source of %u bytes exceeds the copy", request.size);
    copy->from[lane] = ptx_locate(warp, lane, lanes_64(warp, in->operands[1])[lane], request);
  }
  locate_operand(warp, in, mask, size, PTX_ACCESS_WRITE, copy->to);
  FOR_EACH_LANE (lane, mask)
    size == 16 ? memset(copy->to[lane], POISON, 16) : memset(copy->to[lane], POISON, size);
}

static void perform(const ptx_pending_copy *copy, u32 lanes) {
  FOR_EACH_LANE (lane, lanes) {
    const u32 size = copy->source_sizes[lane];
    if (size == 16) {
      memcpy(copy->to[lane], copy->from[lane], 16);
      continue;
    }
    memset(copy->to[lane], 0, copy->size);
    if (size) memcpy(copy->to[lane], copy->from[lane], size);
  }
}

/* Performs the copies of `mask` but for its `kept` latest groups. With -1, those not yet committed too. */
HOT static void complete(ptx_warp *warp, u32 mask, s32 kept) {
  size_t left = 0;
  for (ptx_pending_copy *copy = warp->copies.items;
       warp->copies.count && copy < warp->copies.items + warp->copies.count; copy++) {
    u32 due = 0;
    FOR_ALL_LANES(lane)
    due |= predicate_of((s32)(warp->copy_groups[lane] - copy->groups[lane]) > kept) & ptx_lane_bits[lane];
    perform(copy, due & mask & copy->lanes);
    copy->lanes &= ~(due & mask);
    if (copy->lanes && copy != &warp->copies.items[left++]) warp->copies.items[left - 1] = *copy;
  }
  warp->copies.count = left;
}

static void commit(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  FOR_ALL_LANES(lane) warp->copy_groups[lane] += (mask & ptx_lane_bits[lane]) != 0;
}

static void wait_for_groups(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  complete(warp, mask, in->offset);
}

/* Unless it is .noinc (the flags), the arrival is one that the instruction itself adds to those expected. */
static void arrive_when_copied(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  complete(warp, mask, -1);
  FOR_EACH_LANE (lane, mask) {
    ptx_mbarrier_arrive(warp, lane, ptx_mbarrier_at(warp, lane, lanes_64(warp, in->operands[0])[lane]),
                        in->flags);
  }
}

static void decode_copy(ptx_decoder *d) {
  ptx_take_cache_hints(d);
  ptx_require(d, ptx_take_space(d) == SPACE_SHARED && ptx_accept(d, "global"));
  const int64_t size = ptx_immediate(d, 2);
  ptx_require(d, size == 4 || size == 8 || size == 16);
  ptx_instruction in = ptx_access_at(d, issue, ptx_read_address(d, 0, SPACE_SHARED));
  in.flags = (uint8_t)size;
  in.operands[1] = ptx_generic_address(d, ptx_read_address(d, 1, SPACE_GLOBAL));
  in.operands[2] = ptx_u32(d, (u32)size);
  if (ptx_operand_count(d) > 3) {
    in.operands[2] = ptx_operand_at(d, 3)->type == TYPE_PRED
                         ? ptx_select(d, ptx_u32(d, 0), in.operands[2], ptx_source(d, 3, TYPE_PRED))
                         : ptx_source(d, 3, TYPE_U32);
  }
  ptx_emit(d, in);
}

static void decode_cp(ptx_decoder *d, int variant) {
  ptx_require(d, ptx_accept(d, "async"));
  if (ptx_accept(d, "bulk")) {
    ptx_decode_bulk_copy(d);
  } else if (ptx_accept(d, "commit_group")) {
    ptx_emit(d, (ptx_instruction){.run = commit, .flow = FLOW_MASKED});
  } else if (ptx_accept(d, "wait_group")) {
    ptx_emit(d, (ptx_instruction){
                    .run = wait_for_groups, .offset = (s32)ptx_immediate(d, 0), .flow = FLOW_MASKED});
  } else if (ptx_accept(d, "wait_all")) {
    ptx_emit(d, (ptx_instruction){.run = wait_for_groups, .offset = -1, .flow = FLOW_MASKED});
  } else if (ptx_accept(d, "mbarrier")) {
    ptx_require(d, ptx_accept(d, "arrive") && ptx_accept(d, "b64"));
    const ptx_value barrier = ptx_generic_address(d, ptx_read_address(d, 0, ptx_take_space(d)));
    ptx_emit(d, (ptx_instruction){.run = arrive_when_copied,
                                  .operands = {barrier},
                                  .flow = FLOW_MASKED,
                                  .flags = ptx_accept(d, "noinc")});
  } else {
    decode_copy(d);
  }
}

const ptx_opcode ptx_async_copy_opcodes[] = {{"cp", decode_cp}, {0}};
