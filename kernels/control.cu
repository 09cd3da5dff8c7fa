// Sets the conditions of a graph's loop and branch nodes.

#include "kernels/control.h"
#include "kernels/slice.cuh"

// Reading host memory costs a trip over the bus, so a loop does it only once in a millisecond.
static __device__ bool is_time_to_check(xrt_loop_state *state, bool is_entry) {
  uint64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  if (!is_entry && now - state->checked_at < 1000000) return false;
  state->checked_at = now;
  return !is_entry;
}

static __device__ uint64_t next_iteration(const xrt_loop_step &step) {
  return step.is_entry ? 0 : reinterpret_cast<const xrt_loop_state *>(step.state)->iteration + 1;
}

static __device__ void begin_iteration(const xrt_loop_step &step, uint64_t iteration) {
  auto *state = reinterpret_cast<xrt_loop_state *>(step.state);
  auto *signals = reinterpret_cast<volatile xrt_loop_signals *>(step.signals);
  state->iteration = iteration;
  uint64_t value = step.first + iteration * step.increment;
  if (step.before) *reinterpret_cast<uint64_t *>(step.before) = value;
  if (step.after) *reinterpret_cast<uint64_t *>(step.after) = value + step.increment;
  bool wants_more =
      step.predicate ? *reinterpret_cast<const uint8_t *>(step.predicate) != 0 : iteration < step.limit;
  bool is_at_limit = iteration >= step.limit;
  bool is_cut = wants_more && (is_at_limit || (is_time_to_check(state, step.is_entry) && signals->stop));
  if (is_cut && !signals->stopped_loop)
    signals->stopped_loop = step.number | (is_at_limit ? XRT_LOOP_AT_LIMIT : 0);
  cudaGraphSetConditional(step.condition, wants_more && !is_cut);
}

extern "C" __global__ void xrt_step_loop(xrt_loop_step step) {
  begin_iteration(step, next_iteration(step));
}

// The loop's own counter does not hold the next iteration yet.
static __device__ uint64_t locate_at(const xrt_slice_end &end, const xrt_loop_step &step,
                                     uint64_t iteration) {
  return end.counter == step.state ? end.address + xrt_offset_at(&end.rule, iteration) : locate(end);
}

extern "C" __global__ void xrt_step_staged_loop(const __grid_constant__ xrt_staged_step staged) {
  const xrt_loop_step &step = staged.step;
  uint64_t next = next_iteration(step);
  uint32_t end = next < step.limit ? staged.copy_count : staged.store_count;
#pragma unroll 1
  for (uint32_t i = step.is_entry ? staged.store_count : 0; i < end; i++) {
    const xrt_slice_copy &copy = staged.copies[i];
    uint64_t iteration = i < staged.store_count ? next - 1 : next;
    if (i == staged.store_count) __syncthreads();
    copy_bytes(locate_at(copy.to, step, iteration), locate_at(copy.from, step, iteration), copy.size);
  }

  // Every thread has read the counter before the last block to arrive changes it.
  __syncthreads();
  if (threadIdx.x) return;
  uint32_t *arrivals = &reinterpret_cast<xrt_loop_state *>(step.state)->arrivals;
  __threadfence();
  if (step.is_entry ? blockIdx.x != 0 : atomicAdd(arrivals, 1) != gridDim.x - 1) return;
  *arrivals = 0;
  begin_iteration(step, next);
}

extern "C" __global__ void xrt_choose_branch(xrt_branch_choice choice) {
  uint32_t index = choice.is_boolean ? *reinterpret_cast<const uint8_t *>(choice.selector) == 0
                                     : *reinterpret_cast<const uint32_t *>(choice.selector);
  // CUDA runs nothing for an index out of range. XLA runs the last branch, for negative ones too.
  cudaGraphSetConditional(choice.condition, min(index, choice.branch_count - 1));
}
