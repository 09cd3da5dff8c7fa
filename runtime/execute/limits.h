/* What ends a request early: cancelling, a deadline and the limit on iterations.
 *
 * The host checks them at each wait and in each loop that it drives. A loop on the device reads a stop signal
 * from pinned memory, and writes there if it was cut short. */
#pragma once

#include <xrt.h>

#include "kernels/control.h"
#include "runtime/base/clock.h"
#include "runtime/device/release.h"

/* ---- For the runner ---- */

typedef struct {
  xrt_deadline deadline;
  const atomic_bool *is_cancelled; /* May be NULL. */
} xrt_request_limits;

/* Holds for later requests. Once either limit fires, xrt_execute and xrt_wait(context, XRT_FOREVER) end loops
 * on the host and on the device, and give XRT_TIMEOUT or XRT_CANCELLED. Call xrt_wait even if xrt_execute
 * failed: the device is idle only after it. */
void xrt_context_set_limits(xrt_context *context, xrt_request_limits limits);

/* ---- For the context ---- */

typedef struct {
  xrt_cancellation cancellation;
  int64_t deadline;      /* The runner's, in nanoseconds. */
  int64_t timeout_start; /* When the context's timeout began to count in this call, or 0. */

  xrt_loop_signals *signals; /* In pinned memory if has_device_loops, and otherwise `unused_signals`. */
  xrt_loop_signals unused_signals;
  bool has_device_loops;
  bool has_iteration_limit; /* A loop on the device can reach max_loop_iterations. */

  /* The requests up to `settled` are known to have ended. The outputs of those up to `collected` need not be
   * added to the device's partial outputs, whose lock guards that number. */
  _Atomic uint64_t settled;
  uint64_t collected;
  xrt_output_source source;
  xrt_activity activity; /* Attached only for the runner, as other callers need not wait. */

  uint64_t host_iterations; /* Of the request's loops, together. */
  CUevent throttle;
} xrt_limits;

xrt_status xrt_limits_open(xrt_context *context, xrt_error *error);
/* Stops the requests under way, so that freeing their memory does not wait for ever. */
void xrt_limits_close(xrt_context *context);

/* Whether the device has been told to stop, or has cut a loop short. */
static inline bool xrt_limits_are_signalled(const xrt_limits *limits) {
  return __atomic_load_n(&limits->signals->stop, __ATOMIC_RELAXED) |
         __atomic_load_n(&limits->signals->stopped_loop, __ATOMIC_RELAXED);
}

/* The earlier of the runner's deadline and the context's timeout. */
xrt_deadline xrt_limits_deadline(xrt_context *context);
/* The same with another timeout. */
xrt_deadline xrt_limits_deadline_within(xrt_context *context, int64_t timeout_ms);
/* Tells the device to stop, and gives XRT_CANCELLED or XRT_TIMEOUT with a message. */
xrt_status xrt_limits_stop(xrt_context *context);
/* Fails if the request must stop, or if the device has cut one of its loops short. */
xrt_status xrt_limits_check(xrt_context *context);

/* Both are called once the context's requests have ended, and clear the signals. The first gives the failure
 * of a loop that was cut short. The second leaves it with the outputs, for whoever uses them. */
xrt_status xrt_limits_report(xrt_context *context);
xrt_status xrt_limits_defer_report(xrt_context *context);
