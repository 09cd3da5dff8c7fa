/* XLA's shapes, validated. */
#pragma once

#include "runtime/base/arena.h"

enum { XRT_MAX_RANK = 64, XRT_MAX_TUPLE_DEPTH = 16 };

/* No buffer is larger, so sums and small multiples of sizes and offsets cannot overflow. */
#define XRT_MAX_BYTES ((int64_t)1 << 48)

typedef struct xrt_shape {
  xrt_type type; /* XRT_TYPE_INVALID for a tuple. */
  size_t rank;
  const int64_t *dimensions;
  const int64_t *minor_to_major; /* A permutation; row-major if the file has no layout. */
  uint32_t element_bits;
  uint64_t element_count;
  uint64_t size; /* Dense bytes, without the sizes that a dynamic shape appends. */
  bool is_dynamic;
  int64_t memory_space;
  bool is_tuple;
  const struct xrt_shape *members;
  size_t member_count;
} xrt_shape;

xrt_status xrt_shape_decode(xrt_arena *arena, xrt_bytes bytes, xrt_shape *out_shape, xrt_error *error);
/* An encoded shape's element type, without decoding or checking the rest. */
xrt_type xrt_shape_peek_type(xrt_bytes bytes);

/* In elements, for each dimension. */
void xrt_shape_strides(const xrt_shape *shape, int64_t *out_strides);
bool xrt_shape_is_row_major(const xrt_shape *shape);
