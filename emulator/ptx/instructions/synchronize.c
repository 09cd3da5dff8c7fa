/* Barriers of warps, blocks and clusters, fences, and the order of dependent grids. */
#include "emulator/ptx/instructions/lanewise.h"

enum { BARRIER_SYNC, BARRIER_ARRIVE, BARRIER_REDUCE };
enum { REDUCE_POPC, REDUCE_AND, REDUCE_OR };

/* Operands: the barrier, its number of threads if given, and a vote if given. */
static void arrive(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  const unsigned lane = first_lane(mask);
  const u32 id = lanes_32(warp, in->operands[0])[lane],
            threads = in->operands[1] ? lanes_32(warp, in->operands[1])[lane] : 0;
  if (id >= BARRIER_COUNT || threads % WARP_SIZE) {
    ptx_fault(warp, lane, PTX_ILLEGAL_INSTRUCTION, "there is no barrier %u of %u threads", id, threads);
  }
  if (in->operation == BARRIER_REDUCE) {
    warp->block->barriers[id].votes += (u32)__builtin_popcount(true_lanes(warp, in->operands[2]) & mask);
    warp->block->barriers[id].voters += (u32)__builtin_popcount(mask);
  }
  ptx_arrive(warp, id, threads, in->operation == BARRIER_ARRIVE ? 0 : mask);
}

static void read_votes(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  const u32 votes = warp->barrier_votes;
  const u32 results[] = {votes, predicate_of(votes == warp->barrier_voters), predicate_of(votes)};
  FOR_ALL_LANES(lane) lanes_32(warp, in->operands[0])[lane] = results[in->operation];
}

static void arrive_in_cluster(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  warp->at_cluster_barrier |= mask;
  warp->worker->has_progressed = true;
}

static bool all_have_arrived(const ptx_worker *worker) {
  for (const ptx_block *block = worker->blocks; block < worker->blocks + worker->block_count; block++) {
    FOR_EACH_LANE (index, block->live_warps) {
      if (block->warps[index].alive & ~block->warps[index].at_cluster_barrier) return false;
    }
  }
  return true;
}

/* Sets operand 0 to whether the lane must go on waiting. */
static void poll_cluster(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  ptx_worker *worker = warp->worker;
  if (warp->at_cluster_barrier & mask && all_have_arrived(worker)) {
    for (ptx_block *block = worker->blocks; block < worker->blocks + worker->block_count; block++) {
      FOR_EACH_LANE (index, block->live_warps) block->warps[index].at_cluster_barrier = 0;
    }
  }
  FOR_EACH_LANE (lane, mask)
    lanes_32(warp, in->operands[0])[lane] = predicate_of(warp->at_cluster_barrier >> lane & 1);
  if (warp->at_cluster_barrier & mask) note_poll(warp, 0, 0);
}

static void fence(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  static int shared_by_fences; /* ThreadSanitizer understands this, but not a fence */
  __atomic_fetch_add(&shared_by_fences, 0, __ATOMIC_SEQ_CST);
}

static void sleep_briefly(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  warp->has_polled = true;
}

/* The driver starts a kernel only after those before it have ended; the wait matters to its race checker. */
static void wait_for_prerequisites(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  warp->block->has_waited = true;
}

static void decode_cluster_barrier(ptx_decoder *d) {
  ptx_take_ordering(d);
  if (ptx_choose(d, "arrive wait") == 0) {
    ptx_emit(d, (ptx_instruction){.run = arrive_in_cluster, .flow = FLOW_MASKED});
    return;
  }
  const ptx_value waits = COMPUTE(d, poll_cluster, TYPE_PRED, 0);
  ptx_instruction *again = ptx_emit(d, (ptx_instruction){.offset = -1, .flow = FLOW_BRANCH});
  ptx_require(d, !again->guard);
  again->guard = waits;
}

static void decode_barrier(ptx_decoder *d, int variant) {
  ptx_accept(d, "aligned");
  ptx_accept(d, "cta");
  if (ptx_accept(d, "cluster")) {
    decode_cluster_barrier(d);
    return;
  }
  const int operation = ptx_choose(d, "sync arrive red");
  if (operation == BARRIER_SYNC && ptx_accept(d, "warp")) {
    ptx_emit(d, (ptx_instruction){.operands = {[MEMBERS_OPERAND] = ptx_source(d, 0, TYPE_B32)},
                                  .flow = FLOW_WARP_SYNC});
    return;
  }
  const size_t reduces = operation == BARRIER_REDUCE, count = ptx_operand_count(d);
  ptx_instruction in = {.run = arrive,
                        .operands = {ptx_source(d, reduces, TYPE_U32)},
                        .flow = FLOW_BARRIER,
                        .operation = operation};
  if (count > 1 + 2 * reduces) in.operands[1] = ptx_source(d, reduces + 1, TYPE_U32);
  if (reduces) in.operands[2] = ptx_source(d, count - 1, TYPE_PRED);
  if (operation == BARRIER_ARRIVE) {
    in.flow = FLOW_CONVERGENT;
    in.operands[MEMBERS_OPERAND] = ptx_u32(d, ALL_LANES);
  }
  ptx_emit(d, in);
  if (!reduces) return;
  const ptx_value result = COMPUTE(d, read_votes, ptx_take_type(d), 0);
  ptx_last_instruction(d)->operation = (uint8_t)ptx_choose(d, "popc and or");
  ptx_result(d, result);
}

static void decode_fence(ptx_decoder *d, int variant) {
  const bool reaches_other_workers = ptx_accept_any(d, "gl gpu sys") >= 0;
  ptx_ignore_rest(d);
  if (reaches_other_workers) ptx_emit(d, (ptx_instruction){.run = fence, .flow = FLOW_MASKED});
}

static void decode_nanosleep(ptx_decoder *d, int variant) {
  ptx_source(d, 0, ptx_take_type(d));
  ptx_emit(d, (ptx_instruction){.run = sleep_briefly, .flow = FLOW_MASKED});
}

static void decode_griddepcontrol(ptx_decoder *d, int variant) {
  if (ptx_choose(d, "launch_dependents wait") == 0) {
    ptx_program_of(d)->usage.launches_dependents = true;
    return;
  }
  ptx_program_of(d)->usage.waits_for_prerequisites = true;
  ptx_emit(d, (ptx_instruction){.run = wait_for_prerequisites, .flow = FLOW_MASKED});
}

static void decode_without_effect(ptx_decoder *d, int variant) {
  ptx_ignore_rest(d);
}

const ptx_opcode ptx_synchronize_opcodes[] = {
    {"bar", decode_barrier},
    {"barrier", decode_barrier},
    {"griddepcontrol", decode_griddepcontrol},
    {"fence", decode_fence},
    {"membar", decode_fence},
    {"nanosleep", decode_nanosleep},
    {"setmaxnreg", decode_without_effect},
    {"pmevent", decode_without_effect},
    {0},
};
