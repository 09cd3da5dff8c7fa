/* Moves a rank's part between whole and partial host arrays. */
#include <xrt.h>

#include "runtime/base/bytes.h"
#include "runtime/base/options.h"
#include "runtime/formats/shape.h"

typedef struct {
  size_t depth;    /* The dimensions above the contiguous run. */
  size_t run_size; /* In bytes, as are the strides and the start. */
  size_t start;
  size_t extents[XRT_MAX_RANK + 1], strides[XRT_MAX_RANK + 1];
} window;

static window locate(const xrt_sharding *sharding, uint32_t rank) {
  const xrt_tensor_info *whole = sharding->whole;
  size_t tile = sharding->tiles[rank], stride = xrt_type_size(whole->type);
  window found = {.run_size = stride};
  bool is_contiguous = true;
  for (size_t i = whole->rank; i-- > 0;) {
    size_t tiles = (size_t)sharding->tile_counts[i], extent = (size_t)whole->dimensions[i] / tiles;
    found.start += tile % tiles * extent * stride;
    tile /= tiles;
    if (is_contiguous) {
      found.run_size *= extent;
      is_contiguous = tiles == 1;
    } else {
      found.extents[found.depth] = extent;
      found.strides[found.depth++] = stride;
    }
    stride *= (size_t)whole->dimensions[i];
  }
  return found;
}

static size_t run_offset(const window *at, size_t run) {
  size_t offset = at->start;
  for (size_t i = 0; i < at->depth; i++) {
    offset += run % at->extents[i] * at->strides[i];
    run /= at->extents[i];
  }
  return offset;
}

static xrt_status move(const xrt_sharding *sharding, uint32_t rank, const uint8_t *from, uint8_t *to,
                       bool is_splitting, xrt_error *error) {
  if (rank >= sharding->rank_count) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "there is no rank %u: the program has %u", rank,
                    sharding->rank_count);
  }
  size_t size = sharding->part->element_count * xrt_type_size(sharding->part->type);
  if (!size) return XRT_OK;
  if (!from || !to) return xrt_fail(error, XRT_INVALID_ARGUMENT, "the whole array or the part is NULL");
  window at = locate(sharding, rank);
  for (size_t run = 0; run < size / at.run_size; run++) {
    size_t in_whole = run_offset(&at, run), in_part = run * at.run_size;
    memcpy(to + (is_splitting ? in_part : in_whole), from + (is_splitting ? in_whole : in_part), at.run_size);
  }
  return XRT_OK;
}

xrt_status xrt_sharding_split(const xrt_sharding *sharding, uint32_t rank, const void *whole, void *out_part,
                              xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(sharding, error);
  return move(sharding, rank, whole, out_part, true, error);
}

xrt_status xrt_sharding_join(const xrt_sharding *sharding, uint32_t rank, const void *part, void *whole,
                             xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(sharding, error);
  return move(sharding, rank, part, whole, false, error);
}
