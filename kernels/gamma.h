/* The argument of the kernel in gamma.cu. Addresses are the device's. */
#pragma once

#include <stdint.h>

typedef enum { XRT_GAMMA_F16, XRT_GAMMA_BF16, XRT_GAMMA_F32, XRT_GAMMA_F64 } xrt_gamma_type;

typedef struct {
  uint64_t input, output;
  uint64_t count;
  uint32_t type;
  uint32_t is_derivative; /* Digamma instead of the logarithm of gamma. */
} xrt_gamma_map;
