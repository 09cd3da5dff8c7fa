/* The argument of the kernel in threefry.cu. Each address is that of `count` uint32s on the device. */
#pragma once

#include <stdint.h>

typedef struct {
  uint64_t keys[2], data[2], results[2];
  uint64_t count;
} xrt_threefry_blocks;
