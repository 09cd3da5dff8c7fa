/* The argument of the kernels in select.cu. Addresses are the device's. */
#pragma once

#include "kernels/rows.h"

typedef struct {
  xrt_rows rows; /* In chunks of one tile. */
  xrt_key_order order;
  uint64_t keys, kept_keys;
  uint64_t columns; /* A uint32 for each key. If 0, the key's own column. */
  uint64_t kept_columns;
  uint32_t k;
  uint32_t kept_length; /* Of a row of the output. */
} xrt_selection;
