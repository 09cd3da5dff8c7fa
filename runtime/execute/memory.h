/* The memory that a context's requests share. */
#pragma once

#include "runtime/device/device.h"

typedef struct {
  xrt_buffer scratch;
  CUdeviceptr workspace;
  CUdeviceptr *bases;  /* By allocation, but for inputs and outputs. */
  CUdeviceptr mailbox; /* Pinned, for xrt_run_read. */
} xrt_context_memory;

xrt_status xrt_context_memory_open(xrt_context *context, xrt_error *error);
