/* Events. */
#include "emulator/driver/capture.h"
#include "emulator/driver/scheduler.h"

static void trace_event(const char *operation, CUevent event, CUstream stream) {
  if (!emu_trace_begin(operation)) return;
  const int device = event->handle.context->device;
  emu_trace_text(",\"event\":\"e%d.%d\"", device, event->ordinal);
  emu_trace_end(stream ? stream->handle.context->device : device, stream ? stream->ordinal : -1);
}

EMU_EXPORT CUresult cuEventCreate(CUevent *out_event, unsigned flags) {
  API();
  CUcontext context;
  TRY(context_current(&context));
  REQUIRE(out_event && flags < 2 * CU_EVENT_INTERPROCESS);
  REQUIRE(!(flags & CU_EVENT_INTERPROCESS) || flags & CU_EVENT_DISABLE_TIMING);
  CUevent event = calloc(1, sizeof *event);
  if (!event || handle_register(&event->handle, HANDLE_EVENT, context) != CUDA_SUCCESS) {
    free(event);
    return fail_host_memory();
  }
  event->ordinal = context->events_made++;
  event->flags = flags;
  *out_event = event;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuEventDestroy(CUevent event) {
  CLEANUP_API();
  TRY(handle_check(event, HANDLE_EVENT));
  handle_unregister(&event->handle);
  task_release(event->last);
  frontier_clear(&event->frontier);
  free(event);
  return CUDA_SUCCESS;
}

void event_set(CUevent event, task *last) {
  task_assign(&event->last, last);
  event->recorded = true;
  event->capture_id = 0;
  if (!last && !(event->flags & CU_EVENT_DISABLE_TIMING)) event->record_time = monotonic_seconds();
}

static CUresult resolve_both(CUevent event, CUstream handle, CUstream *out_stream) {
  TRY(handle_check(event, HANDLE_EVENT));
  TRY(stream_resolve(handle, out_stream));
  return capture_check_legacy_use(*out_stream);
}

static CUresult record(CUevent event, CUstream handle, bool external) {
  CUstream stream;
  TRY(resolve_both(event, handle, &stream));
  if (event->handle.context != stream->handle.context) {
    return emu_fail(CUDA_ERROR_INVALID_HANDLE, "an event must be recorded on a stream of its own device");
  }
  if (stream->capture && external)
    return capture_add(stream, CU_GRAPH_NODE_TYPE_EVENT_RECORD, NULL, event, false);
  if (stream->capture) return capture_record_event(stream, event);
  if (external) return emu_fail(CUDA_ERROR_ILLEGAL_STATE, "an external record needs a capture");
  trace_event("event_record", event, stream);
  task *mark = NULL;
  if (emu_is_computing()) TRY(task_create(stream->handle.context, stream->ordinal, NULL, &mark));
  event_set(event, mark);
  if (mark) stream_append(stream, mark, false);
  return CUDA_SUCCESS;
}

/* Whether recording or waiting would change nothing. */
static bool is_inert(CUevent event) {
  return shortcut_is_open() && event && event->flags & CU_EVENT_DISABLE_TIMING && !event->capture_id;
}

EMU_EXPORT CUresult cuEventRecord(CUevent event, CUstream stream) {
  ENTER();
  if (is_inert(event)) return CUDA_SUCCESS;
  BEGIN();
  return record(event, stream, false);
}

EMU_EXPORT CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
  API();
  REQUIRE(flags <= CU_EVENT_RECORD_EXTERNAL);
  return record(event, stream, flags);
}

EMU_EXPORT CUresult cuCtxRecordEvent(CUcontext context, CUevent event) {
  API();
  TRY(require_driver(12050, __func__));
  TRY(context_check(context));
  TRY(context_health(context));
  TRY(handle_check(event, HANDLE_EVENT));
  if (event->handle.context != context)
    return emu_fail(CUDA_ERROR_INVALID_HANDLE, "the event is of another context");
  TRY(capture_check_context_use(context));
  trace_event("event_record", event, NULL);
  task *join = NULL;
  if (emu_is_computing()) TRY(stream_join_all(context, &join));
  event_set(event, join);
  task_release(join);
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned flags) {
  ENTER();
  if (!flags && is_inert(event)) return CUDA_SUCCESS;
  BEGIN();
  REQUIRE(flags <= CU_EVENT_WAIT_EXTERNAL);
  CUstream stream;
  TRY(resolve_both(event, handle, &stream));
  if (stream->capture && flags) return capture_add(stream, CU_GRAPH_NODE_TYPE_WAIT_EVENT, NULL, event, false);
  if (stream->capture || event->capture_id) return capture_wait_event(stream, event);
  if (flags) return emu_fail(CUDA_ERROR_ILLEGAL_STATE, "an external wait needs a capture");
  trace_event("event_wait", event, stream);
  if (!event->last || !emu_is_computing()) return CUDA_SUCCESS;
  task *join;
  TRY(task_create(stream->handle.context, stream->ordinal, NULL, &join));
  task_depend(join, event->last, false);
  stream_append(stream, join, false);
  return CUDA_SUCCESS;
}

static CUresult check_host_may_ask(CUevent event) {
  TRY(handle_check(event, HANDLE_EVENT));
  TRY(context_health(event->handle.context));
  return capture_check_event_wait(event);
}

EMU_EXPORT CUresult cuEventQuery(CUevent event) {
  ENTER();
  if (is_inert(event)) return CUDA_SUCCESS;
  BEGIN();
  TRY(check_host_may_ask(event));
  return scheduler_poll(event->last) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

EMU_EXPORT CUresult cuEventSynchronize(CUevent event) {
  ENTER();
  if (is_inert(event)) return CUDA_SUCCESS;
  BEGIN();
  TRY(check_host_may_ask(event));
  CUcontext context = event->handle.context;
  trace_event("event_sync", event, NULL);
  scheduler_wait(event->last);
  return context_health(context);
}

static CUresult read_time(CUevent event, double *out_seconds) {
  TRY(check_host_may_ask(event));
  if (!event->recorded || event->flags & CU_EVENT_DISABLE_TIMING) {
    return emu_fail(CUDA_ERROR_INVALID_HANDLE, "the event was never recorded, or was made without timing");
  }
  if (!scheduler_poll(event->last)) return CUDA_ERROR_NOT_READY;
  *out_seconds = event->last ? event->last->finish_time : event->record_time;
  return CUDA_SUCCESS;
}

static CUresult measure(float *out_milliseconds, CUevent start, CUevent end) {
  REQUIRE(out_milliseconds);
  double times[2] = {0};
  TRY(read_time(start, &times[0]));
  TRY(read_time(end, &times[1]));
  *out_milliseconds = (float)((times[1] - times[0]) * 1e3);
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuEventElapsedTime_v2(float *out_milliseconds, CUevent start, CUevent end) {
  API();
  TRY(require_driver(12080, __func__));
  return measure(out_milliseconds, start, end);
}

/* The form that drivers before 12.8 have. */
#undef cuEventElapsedTime
EMU_EXPORT CUresult cuEventElapsedTime(float *out_milliseconds, CUevent start, CUevent end);

CUresult cuEventElapsedTime(float *out_milliseconds, CUevent start, CUevent end) {
  API();
  return measure(out_milliseconds, start, end);
}
