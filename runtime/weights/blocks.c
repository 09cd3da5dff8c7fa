#include "runtime/weights/blocks.h"

#include "runtime/base/types.h"

static void measure(xrt_blocks *b) {
  size_t left = b->dimensions[b->split].extent - b->dimensions[b->split].start;
  b->dimensions[b->split].count = XRT_MIN(b->step, left);
  b->size = b->dimensions[b->split].count * b->dimensions[b->split].stride;
}

/* A scalar, and a part of an array that has a dimension for its replicas, get leading dimensions of 1. */
static void describe(const xrt_sharding *sharding, uint32_t rank, xrt_blocks *b) {
  const xrt_tensor_info *whole = sharding->whole, *part = sharding->part;
  *b = (xrt_blocks){.part = part, .rank = XRT_MAX(whole->rank, 1)};
  size_t tile = sharding->tiles[rank], stride = xrt_type_size(whole->type);
  for (size_t i = b->rank; i-- > 0;) {
    size_t tiles = whole->rank ? (size_t)sharding->tile_counts[i] : 1;
    size_t extent = whole->rank ? (size_t)whole->dimensions[i] : 1;
    b->dimensions[i].extent = b->dimensions[i].count = extent;
    b->dimensions[i].stride = stride;
    b->dimensions[i].part_extent = extent / tiles;
    b->dimensions[i].part_start = tile % tiles * (extent / tiles);
    tile /= tiles;
    stride *= extent;
  }
  size_t added = b->rank - part->rank;
  for (size_t i = 0; i < b->rank; i++) {
    b->order[i] = i < part->rank ? (size_t)part->minor_to_major[i] + added : b->rank - 1 - i;
  }
}

/* Whether every run of every block starts and ends on a byte. */
static bool has_whole_bytes(const xrt_blocks *b) {
  size_t minor = b->order[0], bits = b->part->element_bits;
  if (bits % 8 == 0) return true;
  return minor >= b->split && b->dimensions[minor].part_extent * bits % 8 == 0 &&
         (minor > b->split || b->step * bits % 8 == 0);
}

void xrt_blocks_start(const xrt_sharding *sharding, uint32_t rank, size_t limit, xrt_blocks *out_blocks) {
  xrt_blocks *b = out_blocks;
  describe(sharding, rank, b);
  if (!sharding->part->element_count) return;
  while (b->split + 1 < b->rank && b->dimensions[b->split].stride > limit) b->split++;
  b->step = XRT_MAX(limit / b->dimensions[b->split].stride, 1);
  /* Whole tiles transpose fastest, and a multiple of 8 elements is whole bytes. */
  if (b->step > 64) b->step -= b->step % 64;
  if (!has_whole_bytes(b)) {
    b->split = 0;
    b->step = b->dimensions[0].extent;
  }
  for (size_t i = 0; i < b->split; i++) b->dimensions[i].count = 1;
  measure(b);
  b->largest_size = b->size;
}

void xrt_blocks_advance(xrt_blocks *blocks) {
  blocks->offset += blocks->size;
  blocks->size = 0;
  for (size_t i = blocks->split + 1; i-- > 0;) {
    blocks->dimensions[i].start += blocks->dimensions[i].count;
    if (blocks->dimensions[i].start < blocks->dimensions[i].extent) {
      measure(blocks);
      return;
    }
    blocks->dimensions[i].start = 0;
  }
}

/* The indices along a dimension that are in both the block and the part. */
typedef struct {
  size_t start, count;
} overlap;

static overlap overlap_along(const xrt_blocks *b, size_t dimension) {
  size_t start = b->dimensions[dimension].start, part_start = b->dimensions[dimension].part_start;
  size_t first = XRT_MAX(start, part_start);
  size_t end =
      XRT_MIN(start + b->dimensions[dimension].count, part_start + b->dimensions[dimension].part_extent);
  return (overlap){first, end > first ? end - first : 0};
}

void xrt_block_locate(const xrt_blocks *block, xrt_block_runs *out_runs) {
  /* Everything is counted in bits, and ends up as whole bytes. */
  size_t run = block->part->element_bits, offset = 0, stride = run, dense = run;
  for (size_t i = 0; i < block->rank; i++) {
    size_t dimension = block->order[i];
    overlap shared = overlap_along(block, dimension);
    out_runs->axes[i] = (xrt_axis){.extent = shared.count, .to_stride = stride, .from_stride = dense};
    offset += (shared.start - block->dimensions[dimension].part_start) * stride;
    stride *= block->dimensions[dimension].part_extent;
    dense *= shared.count;
  }
  out_runs->axis_count = xrt_axes_simplify(out_runs->axes, block->rank, &run);
  for (size_t i = 0; i < out_runs->axis_count; i++) {
    out_runs->axes[i].to_stride /= 8;
    out_runs->axes[i].from_stride /= 8;
  }
  out_runs->size = (dense + 7) / 8;
  out_runs->run_size = (run + 7) / 8;
  out_runs->offset = offset / 8;
}

void xrt_block_convert(const xrt_blocks *block, const uint8_t *bytes, uint8_t *scratch,
                       uint8_t *out_converted) {
  const xrt_tensor_info *part = block->part;
  size_t element_size = xrt_type_size(part->type), dense = element_size;
  xrt_axis axes[XRT_MAX_RANK + 1];
  for (size_t i = 0; i < block->rank; i++) {
    size_t dimension = block->order[i], stride = block->dimensions[dimension].stride;
    overlap shared = overlap_along(block, dimension);
    axes[i] = (xrt_axis){.extent = shared.count, .to_stride = dense, .from_stride = stride};
    bytes += (shared.start - block->dimensions[dimension].start) * stride;
    dense *= shared.count;
  }
  bool is_narrow = xrt_type_bits(part->type) < 8 || part->element_bits < 8;
  xrt_copy_strided(is_narrow ? scratch : out_converted, bytes, element_size, axes, block->rank);
  if (!is_narrow) return;
  int64_t count = (int64_t)dense, only = 0;
  xrt_tensor_info flat = {.type = part->type,
                          .element_bits = part->element_bits,
                          .rank = 1,
                          .dimensions = &count,
                          .minor_to_major = &only,
                          .element_count = dense,
                          .size = (dense * part->element_bits + 7) / 8};
  xrt_tensor_pack(&flat, scratch, out_converted);
}
