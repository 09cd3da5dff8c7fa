/* Moving a call's rows into and out of the padded, row-major array of a whole batch. */
#pragma once

#include "runtime/model/model.h"

/* One call's place in a batch's array. */
typedef struct {
  const xrt_model_tensor *tensor;
  const int64_t *sizes, *padded_sizes; /* The call's, and its variant's. */
  int32_t batch;                       /* The place of the batch size among those, or -1. */
  int64_t first_row;
} xrt_rows;

/* Moves on to the batch's next call, or to its first if `sizes` is still NULL. */
static inline void xrt_rows_advance(xrt_rows *rows, const int64_t *sizes) {
  if (rows->sizes && rows->batch >= 0) rows->first_row += rows->sizes[rows->batch];
  rows->sizes = sizes;
}

bool xrt_rows_have_batch_axis(const xrt_rows *rows);
/* Whether the call's array is one run of the batch's bytes, and where that starts. */
bool xrt_rows_are_contiguous(const xrt_rows *rows, size_t *out_offset);

void xrt_rows_insert(const xrt_rows *rows, const void *array, void *batch_array);
void xrt_rows_extract(const xrt_rows *rows, const void *batch_array, void *out_array);

/* Pads the call's rows along the other dimensions, and after the last call's rows pads the batch too. Nothing
 * of an earlier request then stays. */
void xrt_rows_pad(const xrt_rows *rows, const xrt_model_function *function, bool is_last, void *batch_array);
