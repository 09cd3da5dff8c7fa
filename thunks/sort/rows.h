/* What sorts, scans and selections have in common: rows of elements, and scratch memory. */
#pragma once

#include "kernels/rows.h"
#include "runtime/thunk/loader.h"
#include "runtime/thunk/run.h"
#include "thunks/custom_call/call.h"

/* Checks a count of rows and their length against the kernels' limits. */
xrt_status xrt_rows_check(xrt_decoder *decoder, int64_t count, int64_t length);
/* Fails if a slice after the inputs overlaps any other. Keys that change during a sort would misplace others.
 */
xrt_status xrt_rows_require_apart(xrt_decoder *decoder, const xrt_slice *slices, size_t input_count,
                                  size_t count);

/* Packs short rows into tiles, and splits long ones into enough chunks to fill a GPU. */
xrt_rows xrt_rows_divide(uint64_t count, uint32_t length);
/* Splits rows into chunks of this length. */
xrt_rows xrt_rows_split(uint64_t count, uint32_t length, uint32_t chunk_length);

static inline unsigned xrt_rows_blocks(const xrt_rows *rows) {
  return (unsigned)((rows->count + rows->rows_per_block - 1) / rows->rows_per_block * rows->chunks);
}

/* False for a type that has no order. */
bool xrt_key_order_of(xrt_type type, bool is_descending, bool merges_zeros, xrt_key_order *out_order);

/* XLA's slice if that will do, and otherwise the context's workspace. */
typedef struct {
  xrt_slice slice;
  uint64_t size;
} xrt_scratch;

/* Adds a part, and returns its offset. */
uint64_t xrt_scratch_add(xrt_scratch *scratch, uint64_t size);
/* Call it after the last part has been added. */
void xrt_scratch_place(xrt_scratch *scratch, const xrt_decoder *decoder, xrt_thunk *thunk, xrt_slice offered);
void xrt_scratch_load(xrt_loader *loader, const xrt_scratch *scratch);
CUdeviceptr xrt_scratch_address(const xrt_run *run, const xrt_scratch *scratch);

/* Loads the kernel "<prefix>_<bits of a key>". */
xrt_status xrt_load_keyed_kernel(xrt_loader *loader, const xrt_builtin *module, const char *prefix,
                                 size_t key_size, CUfunction *out_function);
