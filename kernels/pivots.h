/* The argument of the kernel in pivots.cu. Addresses are the device's. */
#pragma once

#include <stdint.h>

typedef struct {
  uint64_t pivots;       /* int32 [batch][pivot_count], counting from 0. */
  uint64_t permutations; /* int32 [batch][length]. */
  uint32_t pivot_count, length;
} xrt_pivot_swaps;

enum { XRT_PIVOT_THREADS = 32 };
