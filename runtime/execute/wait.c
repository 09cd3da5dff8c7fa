#include "runtime/execute/wait.h"

#include "runtime/base/options.h"
#include "runtime/execute/context.h"

/* An event, or if there is none, a stream. */
typedef struct {
  CUstream stream;
  CUevent event;
} awaited;

static inline xrt_status block(xrt_run *run, awaited work) {
  if (work.event) return XRT_CUDA(run->cuda, run->error, cuEventSynchronize, work.event);
  return XRT_CUDA(run->cuda, run->error, cuStreamSynchronize, work.stream);
}

/* Returns when the work has finished or the deadline has passed. */
static xrt_status poll(xrt_context *context, awaited work, xrt_deadline deadline, bool *out_has_finished) {
  xrt_run *run = &context->run;
  for (int64_t start = 0;; xrt_clock_pause(start)) {
    CUresult result =
        work.event ? run->cuda->cuEventQuery(work.event) : run->cuda->cuStreamQuery(work.stream);
    *out_has_finished = result != CUDA_ERROR_NOT_READY;
    if (*out_has_finished) {
      return xrt_driver_check(run->cuda, result, work.event ? "cuEventQuery" : "cuStreamQuery", run->error);
    }
    XRT_TRY(xrt_watchers_notify(&context->watchers, run, XRT_WAIT_POLL));
    if (xrt_is_cancelled_or_expired(deadline)) return XRT_OK;
    if (!start) start = xrt_clock_nanoseconds();
  }
}

/* xrt_context_cancel signals the device itself, so it ends a blocking wait too. */
static inline bool can_block(const xrt_context *context) {
  const xrt_limits *limits = &context->limits;
  return !context->watchers.any_polls && context->options.timeout_ms <= 0 && limits->deadline == INT64_MAX &&
         !(limits->cancellation.parent && limits->has_device_loops);
}

/* ---- Inside xrt_execute ---- */

static xrt_status wait_or_stop(xrt_context *context, awaited work) {
  xrt_run *run = &context->run;
  XRT_TRY(xrt_context_relax_capture(context));
  if (can_block(context)) return block(run, work);
  xrt_deadline deadline = xrt_limits_deadline(context);
  if (context->watchers.any_polls)
    deadline.nanoseconds = XRT_MIN(deadline.nanoseconds, xrt_run_deadline(run).nanoseconds);
  bool has_finished;
  XRT_TRY(poll(context, work, deadline, &has_finished));
  if (has_finished) return XRT_OK;
  xrt_status status = xrt_limits_stop(context);
  XRT_TRY(xrt_watchers_notify(&context->watchers, run, XRT_WAIT_EXPIRED));
  return status;
}

xrt_status xrt_run_synchronize_event(xrt_run *run, CUevent event) {
  xrt_context *context = xrt_context_of(run);
  context->statistics.host_waits++;
  XRT_TRY(wait_or_stop(context, (awaited){run->stream, event}));
  return xrt_limits_check(context);
}

xrt_status xrt_run_synchronize(xrt_run *run) {
  return xrt_run_synchronize_event(run, NULL);
}

xrt_status xrt_run_read(xrt_run *run, CUdeviceptr from, size_t size, void *out_value) {
  CUdeviceptr mailbox = xrt_context_of(run)->memory.mailbox;
  XRT_TRY(xrt_run_copy(run, XRT_DEVICE_TO_HOST, mailbox, from, size));
  XRT_TRY(xrt_run_synchronize(run));
  memcpy(out_value, xrt_pointer(mailbox), size);
  return XRT_OK;
}

/* What is enqueued cannot be taken back, and a launch into a full queue blocks with no deadline. So the host
 * stays at most two strides of iterations ahead of the device, which still never runs dry. */
xrt_status xrt_run_next_iteration(xrt_run *run) {
  enum { STRIDE = 128 };
  xrt_context *context = xrt_context_of(run);
  xrt_limits *limits = &context->limits;
  XRT_TRY(xrt_limits_check(context));
  if (++limits->host_iterations % STRIDE || context->request.is_captured) return XRT_OK;
  if (!limits->throttle)
    XRT_TRY(xrt_scope_event(&context->scope, CU_EVENT_DISABLE_TIMING, &limits->throttle, run->error));
  if (limits->host_iterations > STRIDE) XRT_TRY(wait_or_stop(context, (awaited){.event = limits->throttle}));
  return XRT_CUDA(run->cuda, run->error, cuEventRecord, limits->throttle, run->stream);
}

xrt_status xrt_settle_earlier_requests(xrt_context *context, xrt_stream stream) {
  context->limits.cancellation.is_cancelled = false;
  if (context->order.is_pending && context->limits.has_device_loops) {
    context->run.stream = stream;
    context->statistics.host_waits++;
    XRT_TRY(wait_or_stop(context, (awaited){.stream = stream}));
    context->order.is_pending = false;
    xrt_run_restart_timeout(&context->run);
  }
  return xrt_limits_defer_report(context);
}

/* ---- xrt_wait ---- */

/* Waiting for a stream that is being captured would ruin the caller's capture. */
static xrt_status check_capture_ended(xrt_context *context, xrt_error *error) {
  CUstreamCaptureStatus capture;
  XRT_TRY(XRT_CUDA(context->run.cuda, error, cuStreamIsCapturing, context->request.stream, &capture));
  if (capture == CU_STREAM_CAPTURE_STATUS_NONE) return XRT_OK;
  return xrt_fail(error, XRT_INVALID_ARGUMENT, "the request's stream is still being captured");
}

static xrt_status fail_still_running(xrt_context *context, int64_t timeout_ms) {
  /* If the caller now gives up, xrt_context_destroy needs the event to abort the collectives. */
  if (context->watchers.any_polls && !context->order.is_recorded && !context->request.is_captured) {
    XRT_TRY(xrt_order_record(context));
  }
  return xrt_fail(
      context->run.error, XRT_TIMEOUT,
      "the request is still running after %lld ms; wait again, or cancel it, before its buffers are reused",
      (long long)timeout_ms);
}

/* When xrt_wait stops the request. With a timeout, XRT_TIMEOUT says that the request goes on, so then only
 * collectives heed the context's timeout: once they are aborted, no later wait can succeed. */
static xrt_deadline stopping_deadline(xrt_context *context, int64_t timeout_ms) {
  if (timeout_ms < 0) xrt_run_restart_timeout(&context->run);
  /* A peer can die unnoticed. With no loop on the device, no healthy request leaves so much to wait for. */
  enum { DEFAULT_COLLECTIVE_TIMEOUT_MS = 10 * 60 * 1000 };
  if (context->watchers.any_polls && !context->options.timeout_ms && !context->limits.has_device_loops) {
    return xrt_limits_deadline_within(context, DEFAULT_COLLECTIVE_TIMEOUT_MS);
  }
  if (timeout_ms < 0 || context->watchers.any_polls) return xrt_limits_deadline(context);
  return (xrt_deadline){INT64_MAX, &context->limits.cancellation};
}

/* Waits for the end of the request, and stops it on the way if a limit fires. `out_stop` then has the error.
 */
static __attribute__((noinline)) xrt_status poll_request(xrt_context *context, awaited work,
                                                         int64_t timeout_ms, xrt_error *out_stop) {
  xrt_run *run = &context->run;
  xrt_deadline stopping = stopping_deadline(context, timeout_ms), returning = xrt_deadline_after(timeout_ms);
  bool has_finished;
  XRT_TRY(poll(context, work,
               (xrt_deadline){XRT_MIN(stopping.nanoseconds, returning.nanoseconds), stopping.cancellation},
               &has_finished));
  if (has_finished) return XRT_OK;
  if (!xrt_deadline_has_passed(stopping)) return fail_still_running(context, timeout_ms);

  xrt_error *error = run->error;
  run->error = out_stop;
  (void)xrt_limits_stop(context);
  run->error = error;
  /* The context's timeout is no failure of a request that has nothing to cut short. */
  if (out_stop->status == XRT_TIMEOUT && xrt_clock_nanoseconds() < context->limits.deadline)
    out_stop->status = XRT_OK;
  XRT_TRY(xrt_watchers_notify(&context->watchers, run, XRT_WAIT_EXPIRED));
  XRT_TRY(poll(context, work, returning, &has_finished));
  return has_finished ? XRT_OK : fail_still_running(context, timeout_ms);
}

static __attribute__((noinline)) xrt_status report_signals(xrt_context *context, const xrt_error *stop) {
  xrt_status status = xrt_limits_report(context);
  /* The ranks' loops stop at different iterations, unless it is the limit on those that stops them. */
  if (status != XRT_OK && status != XRT_ABORTED) {
    xrt_watchers_notify_quietly(&context->watchers, &context->run, XRT_WAIT_ABANDONED);
  }
  if (status != XRT_OK || stop->status == XRT_OK) return status;
  *context->run.error = *stop;
  return stop->status;
}

static inline xrt_status finish_request(xrt_context *context, int64_t timeout_ms) {
  const xrt_current_request *request = &context->request;
  XRT_TRY(xrt_context_relax_capture(context));
  if (request->is_captured) XRT_TRY(check_capture_ended(context, context->run.error));
  awaited work = {.stream = request->stream};
  if (request->stream == CU_STREAM_PER_THREAD && !request->is_captured && context->order.is_recorded) {
    /* The request may have come from another thread. */
    XRT_TRY(XRT_CUDA(context->run.cuda, context->run.error, cuStreamWaitEvent, work.stream,
                     context->order.event, 0));
  }
  xrt_error stop;
  stop.status = XRT_OK;
  XRT_TRY(timeout_ms < 0 && can_block(context) ? block(&context->run, work)
                                               : poll_request(context, work, timeout_ms, &stop));
  if (request->stream == context->order.stream) context->order.is_pending = false;
  if (xrt_limits_are_signalled(&context->limits)) XRT_TRY(report_signals(context, &stop));
  atomic_store_explicit(&context->limits.settled, context->statistics.executions, memory_order_relaxed);
  return context->watchers.count ? xrt_watchers_notify(&context->watchers, &context->run, XRT_WAIT_FINISHED)
                                 : XRT_OK;
}

xrt_status xrt_wait(xrt_context *context, int64_t timeout_ms, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(context, error);
  XRT_TRY(xrt_context_enter(context, error));
  xrt_status status = finish_request(context, timeout_ms);
  if (context->limits.activity.gpu && (timeout_ms < 0 || status != XRT_TIMEOUT)) {
    xrt_activity_end(&context->limits.activity, context->scope.device);
  }
  xrt_context_leave(context);
  return status;
}
