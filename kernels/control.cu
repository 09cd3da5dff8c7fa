// Sets the conditions of a graph's loop and branch nodes. Each kernel is one thread.

#include "kernels/control.h"

// Reading host memory costs a trip over the bus, so a loop does it only once in a millisecond.
static __device__ bool is_time_to_check(xrt_loop_state *state, bool is_entry) {
  uint64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  if (!is_entry && now - state->checked_at < 1000000) return false;
  state->checked_at = now;
  return !is_entry;
}

extern "C" __global__ void xrt_step_loop(xrt_loop_step step) {
  auto *state = reinterpret_cast<xrt_loop_state *>(step.state);
  auto *signals = reinterpret_cast<volatile xrt_loop_signals *>(step.signals);
  uint64_t iteration = step.is_entry ? 0 : state->iteration + 1;
  state->iteration = iteration;
  bool wants_more =
      step.predicate ? *reinterpret_cast<const uint8_t *>(step.predicate) != 0 : iteration < step.limit;
  bool is_at_limit = iteration >= step.limit;
  bool is_cut = wants_more && (is_at_limit || (is_time_to_check(state, step.is_entry) && signals->stop));
  if (is_cut && !signals->stopped_loop)
    signals->stopped_loop = step.number | (is_at_limit ? XRT_LOOP_AT_LIMIT : 0);
  cudaGraphSetConditional(step.condition, wants_more && !is_cut);
}

extern "C" __global__ void xrt_choose_branch(xrt_branch_choice choice) {
  uint32_t index = choice.is_boolean ? *reinterpret_cast<const uint8_t *>(choice.selector) == 0
                                     : *reinterpret_cast<const uint32_t *>(choice.selector);
  // CUDA runs nothing for an index out of range. XLA runs the last branch, for negative ones too.
  cudaGraphSetConditional(choice.condition, min(index, choice.branch_count - 1));
}
