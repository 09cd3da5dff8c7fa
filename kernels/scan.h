/* The argument of the kernels in scan.cu. Addresses are the device's. */
#pragma once

#include "kernels/rows.h"

typedef struct {
  xrt_rows rows;
  uint64_t input;
  uint64_t output; /* If 0, the launch only fills `totals`, for the launch after it. */
  uint64_t totals; /* If rows are split, 8 bytes for each chunk. */
} xrt_scan_pass;
