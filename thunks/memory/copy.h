/* Copies, which the thunks that take slices also recognise. */
#pragma once

#include "runtime/thunk/decoder.h"
#include "runtime/thunk/run.h"

typedef struct {
  xrt_slice to, from;
  uint64_t size;
  xrt_direction direction;
  bool has_event; /* A copy_done waits for it. */
  uint32_t event;
} xrt_copy;

extern const xrt_thunk_kind xrt_device_to_device_copy_thunk;

/* The direction comes from where the slices lie. */
xrt_status xrt_decode_copy(xrt_decoder *decoder, xrt_bytes to, xrt_bytes from, int64_t size,
                           xrt_copy *out_copy);
/* Declares the copy's source and destination, once they are final, as the thunk's two operands. */
xrt_status xrt_decode_copy_uses(xrt_decoder *decoder, xrt_thunk *thunk, xrt_copy *copy);
