/* A stable radix sort of rows, as a step of a thunk. */
#pragma once

#include "kernels/sort.h"
#include "thunks/sort/rows.h"

typedef struct {
  xrt_sort_pass pass; /* Its addresses are filled in at each launch. */
  size_t key_size;
  /* Offsets in the scratch memory. Passes alternate between two buffers, of which the second is the output
   * itself unless that is cut short. */
  uint64_t counts, keys[2], values[2];
} xrt_radix_sort;

typedef struct {
  CUfunction tile, count, offsets, scatter;
} xrt_radix_kernels;

typedef struct {
  CUdeviceptr keys, values;
} xrt_pairs;

/* Takes a sort whose key size is set, and in its pass the rows, order, value size and kept length. */
void xrt_radix_plan(xrt_radix_sort *sort, xrt_scratch *scratch);
xrt_status xrt_radix_load(xrt_loader *loader, const xrt_radix_sort *sort, xrt_radix_kernels *out_kernels);
/* The input, which is left as it is, must not overlap the output. */
xrt_status xrt_radix_enqueue(xrt_run *run, const xrt_radix_sort *sort, const xrt_radix_kernels *kernels,
                             xrt_pairs input, xrt_pairs output, CUdeviceptr scratch);
