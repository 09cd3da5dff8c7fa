// Sums a hash of each word and its place in a buffer, and counts the words that became NaN or infinite.

#include "kernels/check.h"

namespace {

__device__ uint64_t load(uint64_t address, uint64_t index, uint64_t size) {
  if (size == 4) return reinterpret_cast<const uint32_t *>(address)[index];
  if (size == 2) return reinterpret_cast<const uint16_t *>(address)[index];
  if (size == 8) return reinterpret_cast<const uint64_t *>(address)[index];
  return reinterpret_cast<const uint8_t *>(address)[index];
}

// One to one for each index, so that a change in a single word always shows.
__device__ uint64_t hash(uint64_t word, uint64_t index) {
  uint64_t value = word + (index + 1) * 0x9e3779b97f4a7c15;
  value = (value ^ value >> 32) * 0xd6e8feb86659fd93;
  return value ^ value >> 32;
}

}  // namespace

extern "C" __global__ void xrt_check_words(xrt_check_pass pass) {
  xrt_check_totals own = {};
  uint64_t stride = uint64_t{gridDim.x} * blockDim.x;
  for (uint64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < pass.count; i += stride) {
    uint64_t word = load(pass.words, i, pass.word_size);
    own.checksum += hash(word, i);
    uint64_t bits = word & pass.classes.mask;
    bool is_nan =
        pass.classes.lowest_nan && bits >= pass.classes.lowest_nan && bits <= pass.classes.highest_nan;
    bool is_infinite = pass.classes.infinity && bits == pass.classes.infinity;
    if (!(is_nan || is_infinite) || word == load(pass.earlier, i, pass.word_size)) continue;
    own.nans += is_nan;
    own.infinities += is_infinite;
    if (!own.first_inverted) own.first_inverted = ~i;
  }
  auto *totals = reinterpret_cast<xrt_check_totals *>(pass.totals);
  if (own.first_inverted) {
    atomicAdd(&totals->nans, own.nans);
    atomicAdd(&totals->infinities, own.infinities);
    atomicMax(&totals->first_inverted, own.first_inverted);
  }
  for (int distance = 16; distance; distance /= 2)
    own.checksum += __shfl_down_sync(~0U, own.checksum, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(&totals->checksum, own.checksum);
}
