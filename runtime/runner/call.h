/* Checking calls against their function, and choosing the variant. */
#pragma once

#include "runtime/runner/runner.h"

/* One or more checked calls that run together. */
typedef struct {
  const xrt_call *calls; /* An array of the caller's, whose stride is its struct_size. */
  size_t count;
  xrt_call first;
  const xrt_variant_entry *variant;
  int64_t sizes[XRT_MAX_SIZES]; /* Before padding: the sum of the calls' batch sizes, and the largest of each
                                   other. */
  bool is_padded;
  const void *device_array; /* Any of its arrays that is on a device, or NULL. */
} xrt_batch;

xrt_status xrt_batch_check(const xrt_runner *runner, const xrt_call *calls, size_t count,
                           xrt_batch *out_batch, xrt_error *error);

static inline const xrt_call *xrt_batch_call(const xrt_batch *batch, size_t index) {
  return (const xrt_call *)((const char *)batch->calls + index * batch->calls->struct_size);
}

/* One call's own sizes. */
void xrt_batch_call_sizes(const xrt_batch *batch, size_t index, int64_t out_sizes[XRT_MAX_SIZES]);
