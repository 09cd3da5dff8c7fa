/* The runtime's side of the typed FFI: what a handler can ask for while it runs. */
#pragma once

#include "runtime/base/clock.h"
#include "thunks/custom_call/abi.h"
#include "thunks/custom_call/pool.h"

typedef struct {
  int64_t type;
  void *object;
} xrt_ffi_state;

/* Only the stages that XLA gives a stream or memory have them here. */
struct xrt_ffi_context {
  xrt_ffi_stage stage;
  xrt_ffi_state states[XRT_FFI_EXECUTE]; /* By the stage that made each. */
  int32_t device_ordinal;
  int64_t run_id;
  CUstream stream;
  uint32_t stream_index;
  xrt_memory_pool *pool;
};

extern const xrt_ffi_api xrt_ffi_services;

/* Calls a handler, and waits for its future if it gives one. `target` is for messages. */
xrt_status xrt_ffi_invoke(xrt_ffi_handler *handler, xrt_ffi_frame *frame, xrt_deadline deadline,
                          const char *target, xrt_error *error);
