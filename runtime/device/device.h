/* A GPU: its primary context, the driver and the libraries loaded for it. */
#pragma once

#include <pthread.h>

#include "runtime/base/arena.h"
#include "runtime/base/references.h"
#include "runtime/device/driver.h"
#include "runtime/device/fork.h"
#include "runtime/device/partial_outputs.h"

struct xrt_device {
  xrt_driver cuda;
  CUcontext context;
  CUdevice handle;
  xrt_device_info info;
  char name[256];
  xrt_references references;
  xrt_library_source source;
  xrt_partial_outputs partial_outputs;

  pthread_mutex_t lock; /* Guards what follows. */
  xrt_arena arena;
  struct xrt_loaded_library *libraries;
};

/* The library's function table, loaded on first use. */
xrt_status xrt_device_library(xrt_device *device, const xrt_library *library, const void **out_table,
                              xrt_error *error);

/* What a call changed of its thread's CUDA state. */
typedef struct {
  bool pushed_context;
  bool relaxed_capture;
  CUstreamCaptureMode capture_mode;
} xrt_guard;

/* Makes the device current, which is enough to enqueue work. Follow with xrt_device_leave on success. */
static inline xrt_status xrt_device_enter_to_enqueue(const xrt_device *device, xrt_guard *guard,
                                                     xrt_error *error) {
  CUcontext current = NULL;
  *guard = (xrt_guard){0};
  XRT_TRY(xrt_check_not_forked(error));
  XRT_TRY(XRT_CUDA(&device->cuda, error, cuCtxGetCurrent, &current));
  if (current == device->context) return XRT_OK;
  XRT_TRY(XRT_CUDA(&device->cuda, error, cuCtxPushCurrent, device->context));
  guard->pushed_context = true;
  return XRT_OK;
}

/* Allows allocating and waiting, which are errors in CUDA's default mode while any thread captures. */
static inline xrt_status xrt_device_relax_capture(const xrt_device *device, xrt_guard *guard,
                                                  xrt_error *error) {
  if (guard->relaxed_capture) return XRT_OK;
  guard->capture_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  XRT_TRY(XRT_CUDA(&device->cuda, error, cuThreadExchangeStreamCaptureMode, &guard->capture_mode));
  guard->relaxed_capture = true;
  return XRT_OK;
}

static inline void xrt_device_leave(const xrt_device *device, xrt_guard *guard) {
  CUcontext popped;
  if (guard->relaxed_capture) (void)device->cuda.cuThreadExchangeStreamCaptureMode(&guard->capture_mode);
  if (guard->pushed_context) (void)device->cuda.cuCtxPopCurrent(&popped);
}

/* Both of the above, for any work. */
xrt_status xrt_device_enter(const xrt_device *device, xrt_guard *guard, xrt_error *error);
/* The same for destructors, which go on whatever happens. Always follow with xrt_device_leave. */
void xrt_device_enter_to_release(const xrt_device *device, xrt_guard *guard);

/* With the device current. Size 0 gives address 0, which is safe to free. */
xrt_status xrt_device_allocate(const xrt_device *device, xrt_memory memory, size_t size,
                               CUdeviceptr *out_address, xrt_error *error);
void xrt_device_free(const xrt_device *device, xrt_memory memory, CUdeviceptr address);
