// Turns the row swaps of an LU decomposition into a permutation, with a block for each matrix.

#include "kernels/pivots.h"

extern "C" __global__ __launch_bounds__(XRT_PIVOT_THREADS) void xrt_permute_by_pivots(xrt_pivot_swaps swaps) {
  // The swaps depend on each other, so what counts is the latency of the memory that they work in.
  constexpr uint32_t most_staged = 2048;
  __shared__ uint32_t staged[most_staged];
  __shared__ uint32_t pivots[XRT_PIVOT_THREADS];
  const auto *all_pivots =
      reinterpret_cast<const uint32_t *>(swaps.pivots) + uint64_t{blockIdx.x} * swaps.pivot_count;
  auto *result = reinterpret_cast<uint32_t *>(swaps.permutations) + uint64_t{blockIdx.x} * swaps.length;
  uint32_t *order = swaps.length <= most_staged ? staged : result;

  for (uint32_t i = threadIdx.x; i < swaps.length; i += XRT_PIVOT_THREADS) order[i] = i;
  for (uint32_t done = 0; done < swaps.pivot_count; done += XRT_PIVOT_THREADS) {
    uint32_t count = min(swaps.pivot_count - done, uint32_t{XRT_PIVOT_THREADS});
    if (threadIdx.x < count) pivots[threadIdx.x] = all_pivots[done + threadIdx.x];
    __syncthreads();
#pragma unroll 1
    for (uint32_t i = 0; threadIdx.x == 0 && i < count; i++) {
      if (pivots[i] >= swaps.length) continue;
      uint32_t displaced = order[done + i];
      order[done + i] = order[pivots[i]];
      order[pivots[i]] = displaced;
    }
    __syncthreads();
  }
  if (order == result) return;
  for (uint32_t i = threadIdx.x; i < swaps.length; i += XRT_PIVOT_THREADS) result[i] = order[i];
}
