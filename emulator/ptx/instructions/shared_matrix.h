/* Matrices in shared memory, as the descriptors of wgmma and tcgen05.mma give them. They consist of core
 * matrices: 8 rows of 16 bytes, which run along K unless the matrix is transposed. */
#ifndef XRT_EMULATOR_PTX_INSTRUCTIONS_SHARED_MATRIX_H
#define XRT_EMULATOR_PTX_INSTRUCTIONS_SHARED_MATRIX_H

#include "emulator/ptx/instructions/matrix.h"
#include "emulator/ptx/instructions/pending.h"

enum { WARPGROUP_WARPS = 4, CORE_ROWS = 8, CORE_BYTES = 16, DEPTH_BYTES = 32 };

typedef struct {
  const ptx_block *block;
  u32 start, leading, stride, base;
  u32 span; /* of the swizzle pattern; CORE_BYTES for none */
  bool is_transposed;
} ptx_shared_matrix;

static inline ptx_shared_matrix shared_matrix_of(const ptx_block *block, u64 descriptor, bool is_transposed) {
  static const u32 spans[] = {CORE_BYTES, 128, 64, 32};
  return (ptx_shared_matrix){
      .block = block,
      .start = (descriptor & 0x3fff) << 4,
      .leading = (descriptor >> 16 & 0x3fff) << 4,
      .stride = (descriptor >> 32 & 0x3fff) << 4,
      .base = (descriptor >> 49 & 7) << 7,
      .span = spans[descriptor >> 62],
      .is_transposed = is_transposed,
  };
}

/* Where a core matrix starts. `mn` counts core matrices along M or N, and `k` along K. */
static inline u32 core_address(const ptx_shared_matrix *m, u32 mn, u32 k) {
  const u32 per_span = m->span / CORE_BYTES;
  if (per_span == 1) return m->start + mn * m->stride + k * m->leading;
  if (!m->is_transposed) return m->start + mn * m->stride + k * CORE_BYTES;
  return m->start + mn / per_span * m->leading + mn % per_span * CORE_BYTES + k * m->stride;
}

static inline void read_core(ptx_warp *warp, const ptx_shared_matrix *m, u32 mn, u32 k, u32 out[WARP_SIZE]) {
  const u32 start = core_address(m, mn, k);
  for (u32 row = 0; row < CORE_ROWS; row++) {
    const u32 address = swizzled(start + row * m->span - m->base, m->span) + m->base;
    const bool is_inside =
        address >= SHARED_BASE && address - SHARED_BASE + CORE_BYTES <= warp->worker->shared_bytes;
    const ptx_request request = {
        .space = SPACE_SHARED, .kind = PTX_ACCESS_READ, .size = CORE_BYTES, .alignment = 1};
    memcpy(out + row * 4,
           is_inside ? m->block->shared + (address - SHARED_BASE) : ptx_locate(warp, 0, address, request),
           CORE_BYTES);
  }
}

#endif
