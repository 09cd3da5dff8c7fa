/* A decoded custom call, and what the targets that xrt has built in need to check one. */
#pragma once

#include "runtime/thunk/decoder.h"
#include "runtime/thunk/run.h"
#include "thunks/custom_call/abi.h"
#include "thunks/support/staging/operands.h"

typedef struct {
  const char *target;
  int api_version;
  xrt_bytes opaque;
  xrt_bytes state; /* What the compiler stored for the handler. */
  xrt_ffi_attributes attributes;
  size_t operand_count, result_count;
  const xrt_operand *operands;
  const xrt_operand *results; /* They follow the operands. */
} xrt_custom_call;

static inline void *xrt_call_pointer(const xrt_run *run, const xrt_operand *buffer) {
  return xrt_pointer(xrt_address(run, buffer->slice));
}

/* Sets the thunk's kind and data. The call lives as long as the program, and its uses are declared. */
typedef xrt_status xrt_target_decoder(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call);

#define TARGET(name, decode) xrt_target_decoder xrt_decode_##decode;
#define ALIAS(name, decode)
#include "thunks/custom_call/targets.def"
#undef TARGET
#undef ALIAS
xrt_target_decoder xrt_decode_mosaic_call;

/* The name of every kind that a target gives its thunk. */
#define XRT_CUSTOM_CALL "custom_call"

/* Decodes lists of ShapedSliceProtos into a call's operands and results, and declares their uses. */
xrt_status xrt_call_decode_buffers(xrt_decoder *decoder, xrt_pb_list operands, xrt_pb_list results,
                                   xrt_custom_call *call);

/* For a call that nothing can run. Unless the registry's inspector accepts it, notes what is missing. */
xrt_status xrt_call_lacks_handler(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call,
                                  const char *format, ...) XRT_PRINTF(4);

xrt_status xrt_call_require_counts(xrt_decoder *decoder, const xrt_custom_call *call, size_t operands,
                                   size_t results);
/* Fails unless the buffer has this type and this many elements, and is aligned for them. */
xrt_status xrt_call_require(xrt_decoder *decoder, const xrt_operand *buffer, xrt_type type, uint64_t elements,
                            const char *what);
xrt_status xrt_call_require_slice(xrt_decoder *decoder, xrt_slice slice, uint64_t elements,
                                  size_t element_size, const char *what);

/* Sees a buffer as a batch of arrays with `rank` dimensions, which go to `out_dimensions`. They and the
 * batch fit an int. */
xrt_status xrt_call_split_batch(xrt_decoder *decoder, const xrt_operand *buffer, size_t rank, int *out_batch,
                                int *out_dimensions);
