/* Zeroing, which kernels also ask for. */
#pragma once

#include "runtime/thunk/run.h"

/* In words where the slice allows, as XLA does. */
static inline xrt_status xrt_run_zero(xrt_run *run, xrt_slice slice) {
  CUdeviceptr address = xrt_address(run, slice);
  unsigned element_size = (address | slice.size) % sizeof(uint32_t) ? 1 : sizeof(uint32_t);
  return xrt_run_fill(run, address, 0, element_size, slice.size / element_size);
}
