/* One of XLA's shardings, in whichever encoding, as a mesh and the splits along it. */
#pragma once

#include <xrt.h>

#include "runtime/base/arena.h"

typedef struct {
  xrt_mesh mesh;
  xrt_split *splits;
  size_t split_count;
  size_t tile_count;
  uint32_t *tiles, *holders; /* As in xrt_sharding. */
} xrt_tiling;

/* Decodes an OpSharding that is no tuple. An empty one is replicated. */
xrt_status xrt_tiling_decode(xrt_arena *arena, xrt_bytes bytes, const xrt_program_info *program,
                             xrt_tiling *out_tiling, xrt_error *error);
