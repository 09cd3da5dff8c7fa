/* The memory that unwrapping one file may fill, so that a small file cannot ask for a great deal. */
#pragma once

#include "runtime/base/arena.h"

typedef struct {
  xrt_arena *arena;
  size_t limit;
  size_t left;
} xrt_expansion;

xrt_expansion xrt_expansion_begin(size_t file_size, xrt_arena *arena);
xrt_status xrt_expansion_allocate(xrt_expansion *expansion, uint64_t size, uint8_t **out_data,
                                  xrt_error *error);
