/* Deadlines and cancellation, for the runner. */
#pragma once

#include <xrt.h>

#include "runtime/base/clock.h"

typedef struct {
  xrt_deadline deadline;
  const atomic_bool *is_cancelled; /* May be NULL. */
} xrt_request_limits;

/* Holds for later requests. Once either limit fires, xrt_execute and xrt_wait(context, XRT_FOREVER) end loops
 * on the host and on the device, and give XRT_TIMEOUT or XRT_CANCELLED. Call xrt_wait even if xrt_execute
 * failed: the device is idle only after it. */
void xrt_context_set_limits(xrt_context *context, xrt_request_limits limits);
