#include "runtime/execute/context.h"

enum { FIRST_DRIVER_WITH_CONTEXT_EVENTS = 12050 };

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

static xrt_status follow_last_request(xrt_context *context, CUstream stream) {
  xrt_stream_order *order = &context->order;
  const xrt_device *device = context->scope.device;
  xrt_error *error = context->run.error;
  if (!order->is_recorded && (!order->stream || order->stream == CU_STREAM_LEGACY))
    XRT_TRY(xrt_order_record(context));
  if (!order->is_recorded) {
    XRT_TRY(xrt_context_relax_capture(context));
    if (!device->cuda.cuCtxRecordEvent || device->info.driver_version < FIRST_DRIVER_WITH_CONTEXT_EVENTS) {
      return xrt_driver_check(&device->cuda, device->cuda.cuCtxSynchronize(), "cuCtxSynchronize", error);
    }
    XRT_TRY(create_event(context));
    XRT_TRY(XRT_CUDA(&device->cuda, error, cuCtxRecordEvent, device->context, order->event));
    order->is_recorded = true;
  }
  return XRT_CUDA(&device->cuda, error, cuStreamWaitEvent, stream, order->event, 0);
}

xrt_status xrt_order_change_stream(xrt_context *context, CUstream stream) {
  xrt_stream_order *order = &context->order;
  if (order->is_pending) XRT_TRY(follow_last_request(context, stream));
  order->records_each_request |= order->is_pending || stream == CU_STREAM_PER_THREAD;
  order->stream = stream;
  return XRT_OK;
}
