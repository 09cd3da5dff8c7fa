// Copies a slice whose place depends on a loop counter in device memory, which a copy node cannot do.

#include "kernels/slice.cuh"

extern "C" __global__ void xrt_copy_slice(xrt_slice_copy copy) {
  copy_bytes(locate(copy.to), locate(copy.from), copy.size);
}
