/* The values of a program's HLO module, outside its fusions, linked to one another. */
#pragma once

#include "runtime/base/map.h"

typedef struct xrt_hlo_value xrt_hlo_value;

/* The values of one computation. */
typedef struct {
  xrt_hlo_value *values;
  size_t count;
  const xrt_hlo_value *parameter, *root; /* Either may be NULL. */
} xrt_value_block;

struct xrt_hlo_value {
  xrt_bytes name;
  bool is_tuple; /* Made of its operands. */
  const xrt_hlo_value **operands;
  size_t operand_count;
  const xrt_value_block **called; /* NULL for a fusion's. */
  size_t called_count;
  /* The values that are elements of this one, and this one's place in its tuple. */
  const xrt_hlo_value **elements;
  size_t element_count;
  int64_t tuple_index;
};

typedef struct {
  xrt_map places; /* By name. */
  const xrt_hlo_value **all;
  size_t count;
} xrt_values;

/* `out_values` starts zeroed, and stays so for a program without its module. */
xrt_status xrt_values_read(const xrt_program *program, xrt_arena *arena, xrt_values *out_values,
                           xrt_error *error);
/* NULL if there is none. */
const xrt_hlo_value *xrt_values_find(const xrt_values *values, const char *name);
