// Threefry-2x32 with 20 rounds, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".

#include "kernels/threefry.h"

extern "C" __global__ void xrt_threefry(xrt_threefry_blocks blocks) {
  constexpr uint32_t parity = 0x1BD11BDA;
  constexpr uint32_t rotations[8] = {13, 15, 26, 6, 17, 29, 16, 24};
  uint64_t threads = uint64_t{gridDim.x} * blockDim.x;
  for (uint64_t i = uint64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < blocks.count; i += threads) {
    auto word = [i](uint64_t address) -> uint32_t & { return reinterpret_cast<uint32_t *>(address)[i]; };
    uint32_t keys[3] = {word(blocks.keys[0]), word(blocks.keys[1])};
    keys[2] = keys[0] ^ keys[1] ^ parity;
    uint32_t x = word(blocks.data[0]) + keys[0], y = word(blocks.data[1]) + keys[1];
#pragma unroll
    for (uint32_t round = 0; round < 20; round++) {
      x += y;
      y = __funnelshift_l(y, y, rotations[round % 8]) ^ x;
      if (round % 4 != 3) continue;
      uint32_t injection = round / 4 + 1;
      x += keys[injection % 3];
      y += keys[(injection + 1) % 3] + injection;
    }
    word(blocks.results[0]) = x;
    word(blocks.results[1]) = y;
  }
}
