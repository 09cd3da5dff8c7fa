/* Riegeli's record files. */
#pragma once

#include "runtime/formats/expansion.h"

typedef struct {
  xrt_bytes *items;
  size_t count;
} xrt_records;

bool xrt_riegeli_matches(xrt_bytes bytes);
/* Checks every hash. The records point into `bytes` or into the expansion's arena. */
xrt_status xrt_riegeli_read(xrt_bytes bytes, xrt_expansion *expansion, xrt_records *out_records,
                            xrt_error *error);
uint64_t xrt_riegeli_hash(xrt_bytes bytes);
