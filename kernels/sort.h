/* The argument of the kernels in sort.cu. Addresses are the device's. */
#pragma once

#include "kernels/rows.h"

typedef struct {
  xrt_rows rows;
  xrt_key_order order;
  uint64_t keys, sorted_keys;
  uint64_t values; /* If 0, each key's value is its column. */
  uint64_t sorted_values;
  uint32_t value_size; /* 0 to sort keys alone. */
  uint32_t kept;       /* The length of the sorted rows, which may be cut short. */

  /* For rows longer than a tile, which take a pass for each digit. */
  uint64_t counts; /* uint32 [row][digit][chunks + 1]; the last is the total. */
  uint32_t shift;
} xrt_sort_pass;

enum { XRT_SORT_DIGITS_PER_BLOCK = XRT_TILE_THREADS / 32 }; /* In xrt_sort_offsets. */
