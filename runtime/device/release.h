/* Frees memory and unloads modules without waiting for a request that is stuck.
 *
 * CUDA's calls for that wait for all the work on the GPU, so one model's endless loop would hold up the
 * loading and unloading of every other. While such a request runs, releases are deferred until it ends. This
 * goes by the GPU, which several xrt_device objects can share. Every call expects the device to be current.
 */
#pragma once

#include "runtime/device/device.h"

/* A context whose requests can take any time, and are always waited for. */
typedef struct xrt_activity {
  CUcontext gpu;            /* NULL until it is attached. */
  _Atomic uint64_t request; /* The number of the one under way, or 0. */
  uint64_t seen;            /* The request that a release last found, and when it first did. */
  int64_t seen_at;
  struct xrt_activity *next;
} xrt_activity;

void xrt_activity_attach(xrt_activity *activity, const xrt_device *device);
void xrt_activity_detach(xrt_activity *activity, const xrt_device *device);
/* Marks its request as ended, and makes the releases that only it held up. */
void xrt_activity_end(xrt_activity *activity, const xrt_device *device);

typedef enum { XRT_RELEASE_DEVICE_MEMORY, XRT_RELEASE_PINNED_MEMORY, XRT_RELEASE_MODULE } xrt_release_kind;

void xrt_device_release(const xrt_device *device, xrt_release_kind kind, void *object);
/* For when memory is short: makes the deferred releases, however long that takes. False if there were none.
 */
bool xrt_device_release_deferred(const xrt_device *device);
