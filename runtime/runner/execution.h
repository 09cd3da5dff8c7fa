/* A batch's way through an instance that its caller has taken. */
#pragma once

#include "runtime/runner/call.h"
#include "runtime/runner/instance.h"

/* On the caller's thread. Afterwards nothing of the batch's structs or host inputs is needed, unless it is
 * `is_inline`: then xrt_execution_finish follows on this thread, before the call returns. */
xrt_status xrt_execution_stage(xrt_instance *instance, const xrt_batch *batch, xrt_request_limits limits,
                               bool is_inline, xrt_error *error);

/* Must follow that, if it succeeded. Launches, waits and delivers the outputs. The device is idle afterwards.
 */
xrt_status xrt_execution_finish(xrt_instance *instance, xrt_error *error);

#define XRT_NO_LIMITS ((xrt_request_limits){.deadline = {.nanoseconds = INT64_MAX}})

static inline bool xrt_limits_are_set(xrt_request_limits limits) {
  return limits.is_cancelled || limits.deadline.nanoseconds != INT64_MAX;
}

/* Buffers are refused before anything is launched, but a thunk can find a bad argument midway. `executions`
 * is the context's count from before xrt_execute. */
static inline bool xrt_has_started(xrt_status status, const xrt_context_statistics *statistics,
                                   uint64_t executions) {
  return status != XRT_INVALID_ARGUMENT || statistics->executions != executions;
}

/* Fails once the request is cancelled or its deadline has passed. */
xrt_status xrt_limits_check_before_start(xrt_request_limits limits, xrt_error *error);
/* The same, and then waits for a change in the runner, whose lock is held. */
xrt_status xrt_limits_wait_before_start(xrt_runner *runner, xrt_request_limits limits, xrt_error *error);
