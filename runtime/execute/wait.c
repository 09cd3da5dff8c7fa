/* Waiting for the device, with a deadline. */
#include "runtime/base/options.h"
#include "runtime/execute/context.h"

xrt_status xrt_context_notify(xrt_context *context, xrt_wait_event event) {
  xrt_run *run = &context->run;
  xrt_error *error = run->error;
  xrt_error later;
  xrt_status first = XRT_OK;
  for (size_t i = 0; i < context->watcher_count; i++) {
    const xrt_watcher *watcher = &context->watchers[i];
    if (event == XRT_WAIT_POLL && !watcher->polls) continue;
    xrt_status status = watcher->watch(run, watcher->object, event);
    if (status == XRT_OK || first != XRT_OK) continue;
    first = status;
    run->error = &later;
  }
  run->error = error;
  return first;
}

/* Waits for the event or, if there is none, for the stream. */
static xrt_status poll(xrt_context *context, CUstream stream, CUevent event, int64_t timeout_ms) {
  xrt_run *run = &context->run;
  xrt_deadline deadline = xrt_deadline_after(timeout_ms);
  for (int64_t start = xrt_clock_nanoseconds();; xrt_clock_pause(start)) {
    CUresult result = event ? run->cuda->cuEventQuery(event) : run->cuda->cuStreamQuery(stream);
    if (result != CUDA_ERROR_NOT_READY) {
      return xrt_driver_check(run->cuda, result, event ? "cuEventQuery" : "cuStreamQuery", run->error);
    }
    XRT_TRY(xrt_context_notify(context, XRT_WAIT_POLL));
    if (xrt_is_cancelled_or_expired(deadline)) break;
  }
  XRT_TRY(xrt_context_notify(context, XRT_WAIT_EXPIRED));
  return xrt_fail(run->error, XRT_TIMEOUT,
                  "the request is still running after %lld ms; wait again before its buffers are reused",
                  (long long)timeout_ms);
}

static inline xrt_status wait_for(xrt_context *context, CUstream stream, CUevent event, int64_t timeout_ms) {
  xrt_run *run = &context->run;
  if (timeout_ms >= 0 || context->has_polling_watcher) return poll(context, stream, event, timeout_ms);
  if (event) return XRT_CUDA(run->cuda, run->error, cuEventSynchronize, event);
  return XRT_CUDA(run->cuda, run->error, cuStreamSynchronize, stream);
}

xrt_deadline xrt_run_deadline(const xrt_run *run) {
  return xrt_deadline_after(xrt_peer_timeout_ms(run->options));
}

xrt_status xrt_run_synchronize_event(xrt_run *run, CUevent event) {
  xrt_context *context = xrt_context_of(run);
  bool has_deadline = run->options->timeout_ms || context->has_polling_watcher;
  context->statistics.host_waits++;
  return wait_for(context, run->stream, event,
                  has_deadline ? xrt_peer_timeout_ms(run->options) : XRT_FOREVER);
}

xrt_status xrt_run_synchronize(xrt_run *run) {
  return xrt_run_synchronize_event(run, NULL);
}

xrt_status xrt_run_read(xrt_run *run, CUdeviceptr from, size_t size, void *out_value) {
  CUdeviceptr mailbox = xrt_context_of(run)->mailbox;
  XRT_TRY(xrt_run_copy(run, XRT_DEVICE_TO_HOST, mailbox, from, size));
  XRT_TRY(xrt_run_synchronize(run));
  memcpy(out_value, xrt_pointer(mailbox), size);
  return XRT_OK;
}

/* Waiting for a stream that is being captured would ruin the caller's capture. */
static xrt_status check_capture_ended(xrt_context *context, xrt_error *error) {
  CUstreamCaptureStatus capture;
  XRT_TRY(XRT_CUDA(context->run.cuda, error, cuStreamIsCapturing, context->request_stream, &capture));
  if (capture == CU_STREAM_CAPTURE_STATUS_NONE) return XRT_OK;
  return xrt_fail(error, XRT_INVALID_ARGUMENT, "the request's stream is still being captured");
}

xrt_status xrt_wait(xrt_context *context, int64_t timeout_ms, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(context, error);
  xrt_guard guard;
  XRT_TRY(xrt_context_enter(context, &guard, error));
  xrt_status status = xrt_device_relax_capture(context->scope.device, &guard, error);
  if (status == XRT_OK && context->is_captured) status = check_capture_ended(context, error);
  if (status == XRT_OK) status = wait_for(context, context->request_stream, NULL, timeout_ms);
  if (status == XRT_OK && context->watcher_count) status = xrt_context_notify(context, XRT_WAIT_FINISHED);
  xrt_context_leave(context, &guard);
  return status;
}

void xrt_context_set_limits(xrt_context *context, xrt_request_limits limits) {
  context->limits = limits;
}
