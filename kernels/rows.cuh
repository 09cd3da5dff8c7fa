// The device's side of rows.h.
#pragma once

#include "kernels/rows.h"

// The elements of this block.
struct Span {
  uint64_t row;
  uint32_t chunk;
  uint32_t column;
  uint32_t size;
  uint64_t first;

  __device__ explicit Span(const xrt_rows &rows)
      : row(uint64_t{blockIdx.x / rows.chunks} * rows.rows_per_block),
        chunk(blockIdx.x % rows.chunks),
        column(chunk * rows.chunk_length),
        size(min(rows.chunk_length, rows.length - column) *
             static_cast<uint32_t>(min(uint64_t{rows.rows_per_block}, rows.count - row))),
        first(row * rows.length + column) {}
};

template <typename T>
__device__ T *at(uint64_t address) {
  auto *pointer = reinterpret_cast<T *>(address);
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

template <typename Key>
__device__ Key ordered(Key key, const xrt_key_order &order) {
  constexpr Key top = Key{1} << (8 * sizeof(Key) - 1);
  if (order.merges_zeros && key == top) key = 0;
  return key ^ static_cast<Key>(key & top ? order.flip_if_negative : order.flip_if_positive);
}

template <typename Key>
__device__ uint32_t digit_at(Key key, uint32_t shift) {
  return static_cast<uint32_t>(key >> shift) % XRT_DIGITS;
}

// Room for three blocks on a multiprocessor, which hide each other's barriers.
#define TILE_KERNEL extern "C" __global__ __launch_bounds__(XRT_TILE_THREADS, 3) void
