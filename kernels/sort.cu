// A stable radix sort of rows. Rows that fit a tile are sorted in shared memory by one launch. Longer ones
// take three for each digit: count, offsets and scatter. No block ever waits for another.
//
// Only 16-bit positions move while a tile is ranked, so the code depends on the width of the keys alone.

#include <cub/block/block_radix_rank.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_scan.cuh>

#include "kernels/rows.cuh"
#include "kernels/sort.h"

namespace {

using Rank = cub::BlockRadixRankMatch<XRT_TILE_THREADS, XRT_DIGIT_BITS, false>;
using DigitScan = cub::BlockScan<uint32_t, XRT_TILE_THREADS, cub::BLOCK_SCAN_WARP_SCANS>;

// Places past the end of a tile get this digit. The sort is stable, so they stay there.
constexpr uint32_t padding = XRT_DIGITS - 1;

struct Tile {
  uint64_t elements[XRT_TILE];  // Keys as they came, and later values.
  union {
    Rank::TempStorage rank;
    DigitScan::TempStorage scan;
    uint16_t origins[XRT_TILE];  // For each sorted place, where its element is.
  };

  template <typename T>
  __device__ T *as() {
    return reinterpret_cast<T *>(elements);
  }
};

// An origin, with its digit in the bits above it.
struct Entry {
  static constexpr int digit_shift = 16;
  __device__ uint32_t Digit(uint32_t entry) const {
    return entry >> digit_shift;
  }
};

// A thread's items lie a warp apart, so that each warp ranks a contiguous part of the tile.
constexpr int stride = 32;

__device__ int first_place() {
  auto place = static_cast<int>(threadIdx.x / stride * stride * XRT_TILE_ITEMS + threadIdx.x % stride);
  // Otherwise the compiler keeps every item's place and address in registers across the loops, and spills.
  asm volatile("" : "+r"(place));
  return place;
}

// Calls `visit` with the number of each of this thread's items in the first `size`, and its distance from
// the first.
template <typename Visit>
__device__ void for_items(uint32_t size, Visit visit) {
  int left = static_cast<int>(size) - first_place();
#pragma unroll
  for (int item = 0; item < XRT_TILE_ITEMS; item++) {
    if (item * stride < left) visit(item, item * stride);
  }
}

// Every load is in flight before the first is used.
template <typename T>
__device__ void load_items(const T *from, uint32_t size, T (&items)[XRT_TILE_ITEMS]) {
  from += first_place();
#pragma unroll
  for (T &item : items) item = 0;
  for_items(size, [&](int item, int distance) { items[item] = from[distance]; });
}

template <typename T>
__device__ void stage(Tile &tile, uint64_t address, uint64_t first, uint32_t size) {
  T items[XRT_TILE_ITEMS];
  load_items(at<const T>(address) + first, size, items);
  __syncthreads();
  T *to = tile.as<T>() + first_place();
#pragma unroll
  for (int item = 0; item < XRT_TILE_ITEMS; item++) to[item * stride] = items[item];
  __syncthreads();
}

// Sorts `tile.origins` by a digit of each, and returns the first place of this thread's digit.
template <typename DigitOf>
__device__ uint32_t rank_tile(Tile &tile, uint32_t size, bool is_fresh, DigitOf digit_of) {
  uint32_t entries[XRT_TILE_ITEMS];
  int first = first_place();
#pragma unroll
  for (int item = 0; item < XRT_TILE_ITEMS; item++) {
    uint32_t origin = is_fresh ? first + item * stride : tile.origins[first + item * stride];
    uint32_t digit = digit_of(origin);
    entries[item] = (origin < size ? digit : padding) << Entry::digit_shift | origin;
  }
  __syncthreads();
  int ranks[XRT_TILE_ITEMS], start[1];
  Rank(tile.rank).RankKeys(entries, ranks, Entry{}, start);
  __syncthreads();
#pragma unroll
  for (int item = 0; item < XRT_TILE_ITEMS; item++) tile.origins[ranks[item]] = entries[item];
  __syncthreads();
  return start[0];
}

struct Target {
  uint64_t row;
  uint32_t column;
};

template <typename T, typename TargetOf, typename ElementOf>
__device__ void emit(const xrt_sort_pass &pass, const Tile &tile, uint64_t address, uint32_t size,
                     TargetOf target_of, ElementOf element_of) {
#pragma unroll 2
  for (uint32_t place = threadIdx.x; place < size; place += XRT_TILE_THREADS) {
    Target target = target_of(place);
    if (target.column >= pass.kept) continue;
    at<T>(address)[target.row * pass.kept + target.column] = element_of(tile.origins[place]);
  }
}

template <typename T, typename TargetOf>
__device__ void emit_staged(const xrt_sort_pass &pass, Tile &tile, uint64_t address, uint32_t size,
                            TargetOf target_of) {
  emit<T>(pass, tile, address, size, target_of, [&](uint32_t origin) { return tile.as<T>()[origin]; });
}

// Writes the staged keys to their targets, and then their values.
template <typename Key, typename TargetOf>
__device__ void emit_pairs(const xrt_sort_pass &pass, Tile &tile, uint64_t first, uint32_t column,
                           uint32_t size, TargetOf target_of) {
  emit_staged<Key>(pass, tile, pass.sorted_keys, size, target_of);
  auto move_values = [&](auto sample) {
    stage<decltype(sample)>(tile, pass.values, first, size);
    emit_staged<decltype(sample)>(pass, tile, pass.sorted_values, size, target_of);
  };
  if (!pass.value_size) return;
  if (!pass.values) {
    emit<uint32_t>(pass, tile, pass.sorted_values, size, target_of,
                   [&](uint32_t origin) { return (column + origin) % pass.rows.length; });
  } else if (pass.value_size == 1) {
    move_values(uint8_t{});
  } else if (pass.value_size == 2) {
    move_values(uint16_t{});
  } else if (pass.value_size == 4) {
    move_values(uint32_t{});
  } else {
    move_values(uint64_t{});
  }
}

template <typename Key>
__device__ void sort_tile(const xrt_sort_pass &pass) {
  __shared__ Tile tile;
  Span span(pass.rows);
  uint32_t length = pass.rows.length;
  // Exact for places in a tile, and cheaper than a division.
  uint32_t reciprocal = (1U << 31) / length + 1;
  auto row_of = [=](uint32_t place) { return __umulhi(2 * place, reciprocal); };
  stage<Key>(tile, pass.keys, span.first, span.size);
  // Rows that share the tile are separated again by one more digit.
  constexpr uint32_t key_bits = 8 * sizeof(Key);
  uint32_t bits = key_bits + (span.size > length ? XRT_DIGIT_BITS : 0);
#pragma unroll 1
  for (uint32_t shift = 0; shift < bits; shift += XRT_DIGIT_BITS) {
    rank_tile(tile, span.size, shift == 0, [&](uint32_t origin) {
      return shift < key_bits ? digit_at(ordered(tile.as<Key>()[origin], pass.order), shift) : row_of(origin);
    });
  }
  emit_pairs<Key>(pass, tile, span.first, 0, span.size, [&](uint32_t place) {
    return Target{span.row + row_of(place), place - row_of(place) * length};
  });
}

__device__ uint32_t *counts_of(const xrt_sort_pass &pass, uint64_t row, uint32_t digit) {
  return at<uint32_t>(pass.counts) + (row * XRT_DIGITS + digit) * (pass.rows.chunks + 1);
}

template <typename Key>
__device__ void count_digits(const xrt_sort_pass &pass) {
  __shared__ uint32_t counts[XRT_DIGITS];
  Span span(pass.rows);
  counts[threadIdx.x] = 0;
  __syncthreads();
  const Key *keys = at<const Key>(pass.keys) + span.first;
#pragma unroll 1
  for (uint32_t done = 0; done < span.size; done += XRT_TILE) {
    Key items[XRT_TILE_ITEMS];
    load_items(keys + done, span.size - done, items);
    for_items(span.size - done, [&](int item, int) {
      atomicAdd(&counts[digit_at(ordered(items[item], pass.order), pass.shift)], 1);
    });
  }
  __syncthreads();
  counts_of(pass, span.row, threadIdx.x)[span.chunk] = counts[threadIdx.x];
}

template <typename Key>
__device__ void scatter(const xrt_sort_pass &pass) {
  __shared__ Tile tile;
  __shared__ uint8_t digits[XRT_TILE];
  __shared__ uint32_t starts[XRT_DIGITS], moves[XRT_DIGITS];
  Span span(pass.rows);

  // Where the next key with this thread's digit goes. A row in one chunk has had no offsets launch.
  const uint32_t *counts = counts_of(pass, span.row, threadIdx.x);
  bool is_split = pass.rows.chunks > 1;
  uint32_t next;
  DigitScan(tile.scan).ExclusiveSum(counts[is_split ? pass.rows.chunks : 0], next);
  if (is_split) next += counts[span.chunk];

#pragma unroll 1
  for (uint32_t done = 0; done < span.size; done += XRT_TILE) {
    uint32_t size = min(span.size - done, uint32_t{XRT_TILE});
    stage<Key>(tile, pass.keys, span.first + done, size);
    uint32_t start = rank_tile(tile, size, true, [&](uint32_t origin) {
      return digits[origin] = digit_at(ordered(tile.as<Key>()[origin], pass.order), pass.shift);
    });
    starts[threadIdx.x] = start;
    moves[threadIdx.x] = next - start;
    __syncthreads();
    next += (threadIdx.x == padding ? size : starts[threadIdx.x + 1]) - start;
    emit_pairs<Key>(pass, tile, span.first + done, span.column + done, size, [&](uint32_t place) {
      return Target{span.row, place + moves[digits[tile.origins[place]]]};
    });
  }
}

}  // namespace

// A warp turns one digit's counts into the number of such keys in earlier chunks, and their total.
TILE_KERNEL xrt_sort_offsets(xrt_sort_pass pass) {
  using WarpScan = cub::WarpScan<uint32_t>;
  __shared__ WarpScan::TempStorage storage[XRT_SORT_DIGITS_PER_BLOCK];
  uint32_t warp = threadIdx.x / 32;
  uint32_t *counts = counts_of(pass, 0, blockIdx.x * XRT_SORT_DIGITS_PER_BLOCK + warp);
  uint32_t total = 0;
  for (uint32_t done = 0; done <= pass.rows.chunks; done += 32) {
    uint32_t chunk = done + threadIdx.x % 32;
    uint32_t before, sum;
    WarpScan(storage[warp]).ExclusiveSum(chunk < pass.rows.chunks ? counts[chunk] : 0, before, sum);
    if (chunk <= pass.rows.chunks) counts[chunk] = total + before;
    total += sum;
  }
}

#define SORT_KERNELS(bits)                                  \
  TILE_KERNEL xrt_sort_tile_##bits(xrt_sort_pass pass) {    \
    sort_tile<uint##bits##_t>(pass);                        \
  }                                                         \
  TILE_KERNEL xrt_sort_count_##bits(xrt_sort_pass pass) {   \
    count_digits<uint##bits##_t>(pass);                     \
  }                                                         \
  TILE_KERNEL xrt_sort_scatter_##bits(xrt_sort_pass pass) { \
    scatter<uint##bits##_t>(pass);                          \
  }

SORT_KERNELS(8)
SORT_KERNELS(16)
SORT_KERNELS(32)
SORT_KERNELS(64)
