// Shortens rows to the k first keys, in sort order, of each of their tiles. The survivors keep their order,
// and ties go to the earlier key, so a stable sort of them begins with the row's own first k.

#include <cub/block/block_load.cuh>
#include <cub/block/block_scan.cuh>

#include "kernels/rows.cuh"
#include "kernels/select.h"

namespace {

using Scan = cub::BlockScan<uint32_t, XRT_TILE_THREADS, cub::BLOCK_SCAN_WARP_SCANS>;

// The keys whose bits from `shift` up are below `prefix` survive, and the first `ties` of the equal ones.
template <typename Key>
struct Cutoff {
  Key prefix;
  uint32_t shift;
  uint32_t ties;
  bool takes_all_ties;
};

// Finds the kth key a digit at a time, from the top. Each thread holds `held` keys.
template <typename Key>
__device__ Cutoff<Key> find_cutoff(const Key (&keys)[XRT_TILE_ITEMS], int held, uint32_t k,
                                   Scan::TempStorage &scan) {
  __shared__ uint32_t counts[XRT_DIGITS];
  __shared__ Cutoff<Key> found;
  Cutoff<Key> cutoff = {0, 8 * sizeof(Key), k, false};
#pragma unroll 1
  while (cutoff.shift && !cutoff.takes_all_ties) {
    uint32_t shift = cutoff.shift - XRT_DIGIT_BITS;
    counts[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (int item = 0; item < XRT_TILE_ITEMS; item++) {
      bool is_tied = (keys[item] >> shift) / XRT_DIGITS == cutoff.prefix;
      if (item < held && is_tied) atomicAdd(&counts[digit_at(keys[item], shift)], 1);
    }
    __syncthreads();
    uint32_t count = counts[threadIdx.x], before;
    Scan(scan).ExclusiveSum(count, before);
    if (before < cutoff.ties && cutoff.ties <= before + count) {
      auto prefix = static_cast<Key>(cutoff.prefix * XRT_DIGITS + threadIdx.x);
      found = {prefix, shift, cutoff.ties - before, cutoff.ties == before + count};
    }
    __syncthreads();
    cutoff = found;
  }
  return cutoff;
}

template <typename Key>
__device__ void select_tile(const xrt_selection &selection) {
  using Load = cub::BlockLoad<Key, XRT_TILE_THREADS, XRT_TILE_ITEMS, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  __shared__ typename Load::TempStorage load;
  __shared__ Scan::TempStorage scan;
  Span span(selection.rows);
  const Key *from = at<const Key>(selection.keys) + span.first;
  uint32_t first = threadIdx.x * XRT_TILE_ITEMS;
  int held = static_cast<int>(span.size) - static_cast<int>(first);

  Key keys[XRT_TILE_ITEMS];
  Load(load).Load(from, keys, static_cast<int>(span.size), Key{0});
#pragma unroll
  for (Key &key : keys) key = ordered(key, selection.order);
  Cutoff<Key> cutoff = find_cutoff(keys, held, min(selection.k, span.size), scan);

  uint32_t below = 0, tied = 0;  // A bit for each item.
#pragma unroll
  for (int item = 0; item < XRT_TILE_ITEMS; item++) {
    Key prefix = keys[item] >> cutoff.shift;
    below |= uint32_t{item < held && prefix < cutoff.prefix} << item;
    tied |= uint32_t{item < held && prefix == cutoff.prefix} << item;
  }
  uint32_t before;
  Scan(scan).ExclusiveSum(__popc(below) << 16 | __popc(tied), before);
  uint32_t ties = before & 0xffff;
  uint64_t to =
      span.row * selection.kept_length + span.chunk * selection.k + (before >> 16) + min(ties, cutoff.ties);
#pragma unroll 1
  for (uint32_t left = below | tied; left; left &= left - 1) {
    uint32_t item = __ffs(static_cast<int>(left)) - 1;
    if (tied >> item & 1 && ties++ >= cutoff.ties) continue;
    uint32_t place = first + item;
    at<Key>(selection.kept_keys)[to] = from[place];
    at<uint32_t>(selection.kept_columns)[to++] =
        selection.columns ? at<const uint32_t>(selection.columns)[span.first + place] : span.column + place;
  }
}

}  // namespace

#define SELECT_KERNEL(bits)                                \
  TILE_KERNEL xrt_select_##bits(xrt_selection selection) { \
    select_tile<uint##bits##_t>(selection);                \
  }

SELECT_KERNEL(8)
SELECT_KERNEL(16)
SELECT_KERNEL(32)
SELECT_KERNEL(64)
