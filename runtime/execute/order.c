#include "runtime/execute/context.h"

static xrt_status create_event(xrt_context *context) {
  if (context->order.event) return XRT_OK;
  return xrt_scope_event(&context->scope, CU_EVENT_DISABLE_TIMING, &context->order.event, context->run.error);
}

xrt_status xrt_order_record(xrt_context *context) {
  xrt_stream_order *order = &context->order;
  XRT_TRY(create_event(context));
  XRT_TRY(XRT_CUDA(context->run.cuda, context->run.error, cuEventRecord, order->event, order->stream));
  order->is_recorded = true;
  return XRT_OK;
}

/* Records the event after all the work on the device, or with an older driver waits for that. CUDA refuses
 * both while any stream is being captured, which for xrt's own captures is soon over. */
static xrt_status cover_whole_device(xrt_context *context) {
  enum { FIRST_DRIVER_WITH_CONTEXT_EVENTS = 12050, PATIENCE_MS = 10000 };
  const xrt_device *device = context->scope.device;
  const xrt_driver *cuda = &device->cuda;
  bool records = cuda->cuCtxRecordEvent && device->info.driver_version >= FIRST_DRIVER_WITH_CONTEXT_EVENTS;
  XRT_TRY(xrt_context_relax_capture(context));
  XRT_TRY(create_event(context));
  int64_t start = xrt_clock_nanoseconds();
  for (;; xrt_clock_pause(start)) {
    CUresult result =
        records ? cuda->cuCtxRecordEvent(device->context, context->order.event) : cuda->cuCtxSynchronize();
    if (result == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED &&
        !xrt_deadline_has_passed(xrt_deadline_from(start, PATIENCE_MS)))
      continue;
    return xrt_driver_check(cuda, result, records ? "cuCtxRecordEvent" : "cuCtxSynchronize",
                            context->run.error);
  }
}

static xrt_status follow_last_request(xrt_context *context, CUstream stream) {
  xrt_stream_order *order = &context->order;
  if (!order->is_recorded) {
    bool is_default_stream = !order->stream || order->stream == CU_STREAM_LEGACY;
    XRT_TRY(is_default_stream ? xrt_order_record(context) : cover_whole_device(context));
    order->is_recorded = true;
  }
  return XRT_CUDA(context->run.cuda, context->run.error, cuStreamWaitEvent, stream, order->event, 0);
}

xrt_status xrt_order_change_stream(xrt_context *context, CUstream stream) {
  xrt_stream_order *order = &context->order;
  if (order->is_pending) XRT_TRY(follow_last_request(context, stream));
  order->records_each_request |= order->is_pending || stream == CU_STREAM_PER_THREAD;
  order->stream = stream;
  return XRT_OK;
}
