/* The evaluator's elements. Each is held widened, and rounded to its type after every operation. */
#pragma once

#include "runtime/formats/shape.h"

typedef union {
  double real;
  int64_t integer; /* Also a predicate, 0 or 1. */
  uint64_t bits;
} xrt_cell;

typedef enum { XRT_CELL_NONE, XRT_CELL_REAL, XRT_CELL_SIGNED, XRT_CELL_UNSIGNED } xrt_cell_class;

/* XRT_CELL_NONE for a type that the evaluator lacks. */
xrt_cell_class xrt_cell_class_of(xrt_type type);

xrt_cell xrt_cell_round(xrt_type type, xrt_cell cell);
xrt_cell xrt_cell_convert(xrt_type from, xrt_type to, xrt_cell cell);
xrt_cell xrt_cell_load(xrt_type type, const void *element);
void xrt_cell_store(xrt_type type, xrt_cell cell, void *out_element);

/* Counts through an array's indices in row-major order, keeping their offset under other strides. */
typedef struct {
  size_t rank;
  const int64_t *dimensions, *strides;
  int64_t offset;
  int64_t *index; /* Starts as zeros, and is so again after a whole round. */
} xrt_walk;

static inline void xrt_walk_step(xrt_walk *walk) {
  for (size_t i = walk->rank; i-- > 0;) {
    walk->offset += walk->strides[i];
    if (++walk->index[i] < walk->dimensions[i]) return;
    walk->offset -= walk->strides[i] * walk->index[i];
    walk->index[i] = 0;
  }
}

/* From an array in its shape's layout to cells in row-major order. */
void xrt_cells_load(const xrt_shape *shape, const void *array, xrt_cell *out_cells);
