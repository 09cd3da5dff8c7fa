/* A set of bytes in one allocation. It has room for a few ranges, and past those errs by holding too much. */
#pragma once

#include "runtime/ir/thunk.h"

enum { XRT_BYTE_SET_RANGES = 16 };

typedef struct {
  uint32_t allocation;
  size_t count;
  struct {
    uint64_t begin, end;
  } ranges[XRT_BYTE_SET_RANGES];
} xrt_byte_set;

xrt_byte_set xrt_byte_set_of(xrt_slice slice);

/* These ignore a slice of another allocation. */
bool xrt_byte_set_overlaps(const xrt_byte_set *set, xrt_slice slice);
void xrt_byte_set_add(xrt_byte_set *set, xrt_slice slice);
void xrt_byte_set_remove(xrt_byte_set *set, xrt_slice slice);
