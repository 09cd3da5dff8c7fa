/* A thunk's buffers as row-major arrays in pinned memory, for code that runs on the host. */
#pragma once

#include "runtime/registry/registry.h"
#include "runtime/thunk/loader.h"
#include "runtime/thunk/run.h"
#include "thunks/support/staging/operands.h"

typedef struct {
  xrt_slice slice;
  xrt_tensor_info tensor;
  size_t offset; /* Of its bytes in the staging memory, which its array follows unless it is plain. */
} xrt_staged_buffer;

typedef struct {
  xrt_staged_buffer *buffers; /* Arguments, then results. Tokens are left out. */
  size_t argument_count, result_count;
  size_t size;
} xrt_staging;

typedef struct {
  uint8_t *staging;
  xrt_array *arrays;
  void **data; /* Each array's. */
} xrt_staged_arrays;

xrt_status xrt_staging_plan(xrt_decoder *decoder, const xrt_operand *operands, size_t operand_count,
                            size_t result_count, xrt_staging *plan);
xrt_status xrt_staging_prepare(xrt_preparer *preparer, const xrt_staging *plan, xrt_staged_arrays *state);

/* In this order. Wait for the device after fetching, which also lets the previous results leave. */
xrt_status xrt_staging_fetch(xrt_run *run, const xrt_staging *plan, const xrt_staged_arrays *state);
void xrt_staging_unpack(const xrt_staging *plan, const xrt_staged_arrays *state);
xrt_status xrt_staging_call(xrt_run *run, const xrt_staging *plan, const xrt_staged_arrays *state,
                            xrt_handler handler, uint64_t index, const char *description);
xrt_status xrt_staging_send(xrt_run *run, const xrt_staging *plan, const xrt_staged_arrays *state);
