#include "emulator/ptx/machine/special.h"

#include "emulator/ptx/machine/machine.h"

/* clang-format off */
typedef enum {
  CONSTANT,
  /* Different in each lane. */
  TID, LANEID, LANEMASK_EQ, LANEMASK_LE, LANEMASK_LT, LANEMASK_GE, LANEMASK_GT,
  /* Different in each block. */
  CTAID, CLUSTERID,
  NTID, NCTAID, NCLUSTERID, CLUSTER_CTAID, CLUSTER_NCTAID, CLUSTER_CTARANK, CLUSTER_NCTARANK,
  IS_EXPLICIT_CLUSTER, WARPID, NWARPID, SMID, NSMID, GRIDID, DYNAMIC_SMEM_SIZE, TOTAL_SMEM_SIZE,
  SPECIAL_COUNT
} ptx_special;

/* A name that ends in a dot takes an axis. */
static const char *const names[SPECIAL_COUNT] = {
  "", "%tid.", "%laneid", "%lanemask_eq", "%lanemask_le", "%lanemask_lt", "%lanemask_ge", "%lanemask_gt",
  "%ctaid.", "%clusterid.",
  "%ntid.", "%nctaid.", "%nclusterid.", "%cluster_ctaid.", "%cluster_nctaid.", "%cluster_ctarank",
  "%cluster_nctarank",
  "%is_explicit_cluster", "%warpid", "%nwarpid", "%smid", "%nsmid", "%gridid", "%dynamic_smem_size",
  "%total_smem_size",
};
/* clang-format on */

bool ptx_special_named(ptx_text name, ptx_preset *out_preset) {
  const char last = name.start[name.size - 1];
  const bool has_axis = name.size > 2 && name.start[name.size - 2] == '.' && last >= 'x' && last <= 'z';
  name.size -= has_axis;
  for (ptx_special special = TID; special < SPECIAL_COUNT; special++) {
    if (!text_is(name, names[special])) continue;
    *out_preset =
        (ptx_preset){.is_wide = special == GRIDID, .special = special, .bits = has_axis ? last - 'x' : 0};
    return true;
  }
  return false;
}

bool ptx_preset_varies_by_block(const ptx_preset *preset) {
  return preset->special == CTAID || preset->special == CLUSTERID;
}

void ptx_thread_id(const ptx_warp *warp, unsigned lane, uint32_t out_id[3]) {
  const uint32_t *shape = warp->worker->launch->block, thread = warp->index * WARP_SIZE + lane;
  const uint32_t row = thread < shape[0] ? 0 : thread / shape[0];
  out_id[0] = thread - row * shape[0];
  out_id[2] = row < shape[1] ? 0 : row / shape[1];
  out_id[1] = row - out_id[2] * shape[1];
}

static uint32_t lane_value(const ptx_warp *warp, const ptx_preset *preset, unsigned lane) {
  const uint32_t own = 1u << lane, below = own - 1;
  uint32_t id[3];
  switch (preset->special) {
    case TID:
      ptx_thread_id(warp, lane, id);
      return id[preset->bits];
    case LANEID:
      return lane;
    case LANEMASK_EQ:
      return own;
    case LANEMASK_LE:
      return below | own;
    case LANEMASK_LT:
      return below;
    case LANEMASK_GE:
      return ~below;
    default:
      return ~(below | own);
  }
}

static uint64_t uniform_value(const ptx_warp *warp, const ptx_preset *preset) {
  const ptx_worker *worker = warp->worker;
  const ptx_launch *launch = worker->launch;
  const uint64_t axis = preset->bits;
  switch (preset->special) {
    case CONSTANT:
      return preset->bits;
    case CTAID:
      return warp->block->id[axis];
    case CLUSTERID:
      return warp->block->id[axis] / worker->cluster_shape[axis];
    case NTID:
      return launch->block[axis];
    case NCTAID:
      return launch->grid[axis];
    case NCLUSTERID:
      return launch->grid[axis] / worker->cluster_shape[axis];
    case CLUSTER_CTAID:
      return warp->block->id[axis] % worker->cluster_shape[axis];
    case CLUSTER_NCTAID:
      return worker->cluster_shape[axis];
    case CLUSTER_CTARANK:
      return warp->block->rank;
    case CLUSTER_NCTARANK:
      return worker->block_count;
    case IS_EXPLICIT_CLUSTER:
      return predicate_of(launch->cluster[0]);
    case WARPID:
      return warp->index;
    case NWARPID:
      return 64;
    case NSMID:
      return 1;
    case DYNAMIC_SMEM_SIZE:
      return launch->dynamic_shared_bytes;
    case TOTAL_SMEM_SIZE:
      return worker->shared_bytes;
    default:
      return 0;
  }
}

void ptx_fill_preset(ptx_warp *warp, const ptx_preset *preset) {
  uint32_t *narrow = lanes_32(warp, preset->offset);
  uint64_t *wide = lanes_64(warp, preset->offset);
  const uint64_t bits = uniform_value(warp, preset);
  if (preset->special >= TID && preset->special <= LANEMASK_GT) {
    FOR_EACH_LANE (lane, ALL_LANES) narrow[lane] = lane_value(warp, preset, lane);
  } else if (preset->is_wide) {
    FOR_ALL_LANES(lane) wide[lane] = bits;
  } else {
    FOR_ALL_LANES(lane) narrow[lane] = (uint32_t)bits;
  }
}
