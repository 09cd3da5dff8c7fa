/* Between a whole, row-major host array and the bytes of one rank's buffer. */
#pragma once

#include "runtime/runner/instance.h"

/* Whether the two are the same. */
static inline bool xrt_part_is_whole(const xrt_sharding *sharding) {
  return sharding->tile_count == 1 && sharding->part->is_plain;
}

/* Whether the rank is the one from which its tile of a result is taken. */
static inline bool xrt_part_is_held(const xrt_sharding *sharding, uint32_t rank) {
  return sharding->holders[sharding->tiles[rank]] == rank;
}

xrt_status xrt_part_pack(const xrt_sharding *sharding, uint32_t rank, const void *whole, void *out_bytes,
                         xrt_host_buffer *scratch, xrt_error *error);
xrt_status xrt_part_unpack(const xrt_sharding *sharding, uint32_t rank, const void *bytes, void *whole,
                           xrt_host_buffer *scratch, xrt_error *error);
