/* The argument of the kernel in pointers.cu. Addresses are the device's. */
#pragma once

#include <stdint.h>

typedef struct {
  uint64_t table;
  uint64_t first, stride;
  uint32_t count;
} xrt_pointer_table;

enum { XRT_POINTER_THREADS = 128 };
