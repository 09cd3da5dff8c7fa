// Fills the table of addresses that a batched library routine takes, with a thread for each.

#include "kernels/pointers.h"

extern "C" __global__ void xrt_fill_pointers(xrt_pointer_table pointers) {
  uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < pointers.count)
    reinterpret_cast<uint64_t *>(pointers.table)[i] = pointers.first + i * pointers.stride;
}
