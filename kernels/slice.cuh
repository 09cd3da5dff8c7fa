// Copying a slice whose place depends on a loop's iteration, with all threads of a launch.
#pragma once

#include "kernels/slice.h"

static __device__ uint64_t locate(const xrt_slice_end &end) {
  if (!end.counter) return end.address;
  return end.address + xrt_offset_at(&end.rule, *reinterpret_cast<const uint64_t *>(end.counter));
}

template <typename Word>
static __device__ void copy_words(uint64_t to, uint64_t from, uint64_t size) {
  uint64_t threads = uint64_t{gridDim.x} * blockDim.x;
#pragma unroll 1
  for (uint64_t i = uint64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < size / sizeof(Word); i += threads) {
    reinterpret_cast<Word *>(to)[i] = reinterpret_cast<const Word *>(from)[i];
  }
}

static __device__ void copy_bytes(uint64_t to, uint64_t from, uint64_t size) {
  uint64_t low_bits = to | from | size;
  if (low_bits % sizeof(uint4) == 0) {
    copy_words<uint4>(to, from, size);
  } else if (low_bits % sizeof(uint32_t) == 0) {
    copy_words<uint32_t>(to, from, size);
  } else {
    copy_words<uint8_t>(to, from, size);
  }
}
