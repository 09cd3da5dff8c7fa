/* A block's named barriers. A warp counts as 32 threads, and arrives once all its live lanes have. */
#include "emulator/ptx/machine/machine.h"

static void release_if_complete(ptx_block *block, uint32_t id) {
  ptx_barrier *barrier = &block->barriers[id];
  const bool is_complete =
      barrier->threads ? (uint32_t)__builtin_popcount(barrier->arrived_warps) * WARP_SIZE >= barrier->threads
                       : !(block->live_warps & ~barrier->arrived_warps);
  if (!is_complete) return;
  FOR_EACH_LANE (index, barrier->arrived_warps) {
    ptx_warp *warp = &block->warps[index];
    if (!warp->at_barrier[id]) continue;
    ptx_wake_lanes(warp, warp->at_barrier[id]);
    warp->at_barrier[id] = 0;
    warp->barrier_votes = barrier->votes;
    warp->barrier_voters = barrier->voters;
  }
  *barrier = (ptx_barrier){0};
}

/* With no `lanes`, the whole warp arrives and does not wait. */
void ptx_arrive(ptx_warp *warp, uint32_t id, uint32_t threads, uint32_t lanes) {
  ptx_barrier *barrier = &warp->block->barriers[id];
  if (barrier->arrived_warps >> warp->index & 1) {
    ptx_fault(warp, 0, PTX_ILLEGAL_INSTRUCTION, "the warp arrives twice at barrier %u", id);
  }
  barrier->threads = threads;
  warp->at_barrier[id] |= lanes;
  if (lanes && warp->at_barrier[id] != warp->alive) return;
  barrier->arrived_warps |= 1u << warp->index;
  release_if_complete(warp->block, id);
}

void ptx_release_barriers_after_exit(ptx_warp *warp) {
  ptx_block *block = warp->block;
  warp->worker->has_progressed = true;
  if (!warp->alive) block->live_warps &= ~(1u << warp->index);
  for (uint32_t id = 0; id < BARRIER_COUNT; id++) {
    if (warp->alive && warp->at_barrier[id] == warp->alive)
      block->barriers[id].arrived_warps |= 1u << warp->index;
    if (block->barriers[id].arrived_warps) release_if_complete(block, id);
  }
}
