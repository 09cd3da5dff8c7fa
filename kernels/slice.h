/* The argument of the kernel in slice.cu, and the offsets that it shares with the host. */
#pragma once

#include <stdint.h>

#ifdef __CUDACC__
#define XRT_HOST_DEVICE __host__ __device__
#else
#define XRT_HOST_DEVICE
#endif

/* A byte offset that depends on a loop's iteration. */
typedef struct {
  int64_t first, stride;
  int64_t last_iteration; /* After which the offset stays where it is. This keeps the product in range. */
  int64_t largest;
  uint64_t table; /* If not 0, the address of an int64 for each iteration, used instead of the stride. */
} xrt_offset_rule;

XRT_HOST_DEVICE static inline uint64_t xrt_offset_at(const xrt_offset_rule *rule, uint64_t iteration) {
  int64_t step = iteration < (uint64_t)rule->last_iteration ? (int64_t)iteration : rule->last_iteration;
  int64_t offset = rule->table ? ((const int64_t *)rule->table)[step] : rule->first + step * rule->stride;
  return offset < 0 ? 0 : offset > rule->largest ? rule->largest : offset;
}

typedef struct {
  uint64_t address;
  uint64_t counter; /* The loop's, or 0 if `address` is final. */
  xrt_offset_rule rule;
} xrt_slice_end;

typedef struct {
  xrt_slice_end to, from;
  uint64_t size;
} xrt_slice_copy;

enum { XRT_SLICE_THREADS = 256 };

static inline unsigned xrt_slice_blocks(uint64_t size) {
  enum { BLOCK_BYTES = 64 * XRT_SLICE_THREADS, MAX_BLOCKS = 4096 };
  uint64_t blocks = (size + BLOCK_BYTES - 1) / BLOCK_BYTES;
  return blocks < MAX_BLOCKS ? (unsigned)blocks : (unsigned)MAX_BLOCKS;
}
