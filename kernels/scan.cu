// Inclusive sums along rows. The order of the additions is fixed, so results repeat exactly.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cub/block/block_load.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>

#include "kernels/rows.cuh"
#include "kernels/scan.h"

namespace {

// The sum of some neighbouring elements, from the last start of a row among them.
template <typename Sum>
struct Run {
  Sum sum;
  uint32_t starts_row;
};

struct Join {
  template <typename Sum>
  __device__ Run<Sum> operator()(Run<Sum> left, Run<Sum> right) const {
    return right.starts_row ? right : Run<Sum>{left.sum + right.sum, left.starts_row};
  }
};

// Adding it changes nothing, not even a float's -0.0.
template <typename Sum>
constexpr Sum nothing = -Sum{0};

// Every thread gets the result.
template <typename Sum, typename T>
__device__ Sum total_of(const T *elements, uint32_t count) {
  using Reduce = cub::BlockReduce<Sum, XRT_TILE_THREADS>;
  __shared__ typename Reduce::TempStorage storage;
  __shared__ Sum total;
  Sum sum = nothing<Sum>;
#pragma unroll 8
  for (uint32_t i = threadIdx.x; i < count; i += XRT_TILE_THREADS) sum += static_cast<Sum>(elements[i]);
  sum = Reduce(storage).Sum(sum);
  if (threadIdx.x == 0) total = sum;
  __syncthreads();
  return total;
}

// Scans up to a tile that begins at `column` of its row, and returns the sum to carry into the next.
template <typename T, typename Sum>
__device__ Sum scan_tile(const T *from, T *to, int size, uint32_t column, uint32_t length, Sum carry) {
  using Load = cub::BlockLoad<T, XRT_TILE_THREADS, XRT_TILE_ITEMS, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Store = cub::BlockStore<T, XRT_TILE_THREADS, XRT_TILE_ITEMS, cub::BLOCK_STORE_WARP_TRANSPOSE>;
  using Scan = cub::BlockScan<Run<Sum>, XRT_TILE_THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ union {
    typename Load::TempStorage load;
    typename Store::TempStorage store;
  } exchange;
  __shared__ typename Scan::TempStorage scan;

  T items[XRT_TILE_ITEMS];
  Load(exchange.load).Load(from, items, size, T{});
  Run<Sum> runs[XRT_TILE_ITEMS], whole;
  column = (column + threadIdx.x * XRT_TILE_ITEMS) % length;
#pragma unroll
  for (int item = 0; item < XRT_TILE_ITEMS; item++) {
    runs[item] = {static_cast<Sum>(items[item]), column == 0};
    column = column + 1 == length ? 0 : column + 1;
  }
  if (threadIdx.x == 0) runs[0] = Join{}(Run<Sum>{carry, 0}, runs[0]);
  Scan(scan).InclusiveScan(runs, runs, Join{}, whole);
#pragma unroll
  for (int item = 0; item < XRT_TILE_ITEMS; item++) items[item] = static_cast<T>(runs[item].sum);
  __syncthreads();
  Store(exchange.store).Store(to, items, size);
  __syncthreads();
  return whole.sum;
}

template <typename T, typename Sum>
__device__ void scan_rows(const xrt_scan_pass &pass) {
  Span span(pass.rows);
  const T *from = at<const T>(pass.input) + span.first;
  Sum *own_total = reinterpret_cast<Sum *>(pass.totals) + blockIdx.x;
  if (!pass.output) {
    Sum total = total_of<Sum>(from, span.size);
    if (threadIdx.x == 0) *own_total = total;
    return;
  }
  T *to = at<T>(pass.output) + span.first;
  Sum carry = span.chunk ? total_of<Sum>(own_total - span.chunk, span.chunk) : nothing<Sum>;
#pragma unroll 1
  for (uint32_t done = 0; done < span.size; done += XRT_TILE) {
    auto size = static_cast<int>(min(span.size - done, uint32_t{XRT_TILE}));
    carry = scan_tile(from + done, to + done, size, span.column + done, pass.rows.length, carry);
  }
}

}  // namespace

#define SCAN_KERNEL(name, T, Sum)                   \
  TILE_KERNEL xrt_scan_##name(xrt_scan_pass pass) { \
    scan_rows<T, Sum>(pass);                        \
  }

// Signed integers wrap around as unsigned ones do.
SCAN_KERNEL(u8, uint8_t, uint32_t)
SCAN_KERNEL(u16, uint16_t, uint32_t)
SCAN_KERNEL(u32, uint32_t, uint32_t)
SCAN_KERNEL(u64, uint64_t, uint64_t)
SCAN_KERNEL(f16, __half, float)
SCAN_KERNEL(bf16, __nv_bfloat16, float)
SCAN_KERNEL(f32, float, float)
SCAN_KERNEL(f64, double, double)
