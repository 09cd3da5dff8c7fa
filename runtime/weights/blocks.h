/* Cuts a whole, row-major array into blocks that follow each other in its file, and says where each goes in
 * one rank's buffer. */
#pragma once

#include <xrt.h>

#include "runtime/base/strided.h"
#include "runtime/formats/shape.h"

/* The current block: one index in each dimension before `split`, a range of that one, and all of the rest. */
typedef struct {
  size_t offset, size; /* In the array's bytes. The size is 0 after the last block. */
  size_t largest_size;

  const xrt_tensor_info *part;
  size_t rank, split, step;
  struct {
    size_t extent, stride;          /* Of the whole array. The stride is in bytes. */
    size_t part_start, part_extent; /* Of the rank's part. */
    size_t start, count;            /* Of the block. */
  } dimensions[XRT_MAX_RANK + 1];
  size_t order[XRT_MAX_RANK + 1]; /* The buffer's, from minor to major. */
} xrt_blocks;

/* Blocks pass `limit` only for packed elements whose rows do not end on a byte. */
void xrt_blocks_start(const xrt_sharding *sharding, uint32_t rank, size_t limit, xrt_blocks *out_blocks);
void xrt_blocks_advance(xrt_blocks *blocks);

/* The converted block is `size` dense bytes, perhaps none, which go to the buffer in runs. */
typedef struct {
  size_t size, offset, run_size, axis_count;
  xrt_axis axes[XRT_MAX_RANK + 1];
} xrt_block_runs;

void xrt_block_locate(const xrt_blocks *block, xrt_block_runs *out_runs);
/* Takes the rank's elements out of the block's bytes, in the buffer's order and packing. `scratch` is as
 * large as the block. */
void xrt_block_convert(const xrt_blocks *block, const uint8_t *bytes, uint8_t *scratch,
                       uint8_t *out_converted);
