/* CUDA does not survive fork: the child has the parent's handles and locks, but none of the driver's threads.
 * So in a child of a process that opened a device, every call that needs one fails, and destructors leave
 * what is on the device to the parent. */
#pragma once

#include "runtime/base/error.h"

/* Written only in the child, while it has one thread. */
extern bool xrt_was_forked __attribute__((visibility("hidden")));

/* Call once the driver has started. */
xrt_status xrt_watch_for_fork(xrt_error *error);

static inline bool xrt_is_forked(void) {
  return __builtin_expect(xrt_was_forked, 0);
}

static inline xrt_status xrt_check_not_forked(xrt_error *error) {
  if (!xrt_is_forked()) return XRT_OK;
  return xrt_fail(
      error, XRT_UNAVAILABLE,
      "this process was forked after its parent opened a device, and CUDA does not survive a fork; "
      "load the model after forking, or start the child with spawn or exec");
}
