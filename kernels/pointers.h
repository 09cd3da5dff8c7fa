/* The argument of the kernel in pointers.cu. Addresses are the device's. */
#pragma once

#include <stdint.h>

typedef struct {
  uint64_t table;
  uint64_t first, stride;
  uint64_t count; /* As wide as the rest: padding would be passed to the kernel uninitialized. */
} xrt_pointer_table;

enum { XRT_POINTER_THREADS = 128 };
