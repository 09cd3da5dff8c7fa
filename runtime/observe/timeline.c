/* A pair of events around each thunk, which are read once the request has ended. */
#include "runtime/observe/log.h"

typedef struct {
  xrt_log log;
  xrt_log_entry *open[XRT_MAX_THUNK_DEPTH + 1]; /* NULL for a thunk that was dropped. */
  size_t depth;
  bool is_abandoned; /* Some spans have no end. */
} timeline;

static xrt_status mark(xrt_run *run, timeline *self, const xrt_thunk *thunk, CUevent *event) {
  if (!*event) XRT_TRY(xrt_scope_event(self->log.scope, CU_EVENT_DEFAULT, event, run->error));
  return XRT_CUDA(
      run->cuda, run->error, cuEventRecord, *event,
      thunk->async_stream_index ? xrt_run_stream_at(run, thunk->async_stream_index) : run->stream);
}

static xrt_status before(xrt_run *run, const xrt_thunk *thunk, void *object) {
  timeline *self = object;
  if (xrt_log_begin_request(&self->log, run)) {
    self->depth = 0;
    self->is_abandoned = false;
  }
  xrt_log_entry *entry;
  XRT_TRY(xrt_log_add(&self->log, run, thunk, &entry));
  self->open[self->depth++] = entry;
  if (!entry) return XRT_OK;
  if (thunk->async_stream_index) XRT_TRY(xrt_run_follow(run, thunk->async_stream_index, run->stream_index));
  return mark(run, self, thunk, &entry->start);
}

static xrt_status after(xrt_run *run, const xrt_thunk *thunk, void *object) {
  timeline *self = object;
  xrt_log_entry *entry = self->open[--self->depth];
  return entry ? mark(run, self, thunk, &entry->end) : XRT_OK;
}

static xrt_status read_clock(xrt_run *run, const xrt_log *log, CUevent event, double *out_us) {
  float milliseconds = 0;
  XRT_TRY(XRT_CUDA(run->cuda, run->error, cuEventElapsedTime, &milliseconds, log->entries[0]->start, event));
  *out_us = 1e3 * milliseconds;
  return XRT_OK;
}

static xrt_status read_times(xrt_run *run, xrt_log *log) {
  double earliest = 0; /* A side stream may get ahead of the first thunk launched. */
  for (size_t i = 0; i < log->count; i++) {
    xrt_log_entry *entry = log->entries[i];
    double end;
    XRT_TRY(read_clock(run, log, entry->start, &entry->record.start_us));
    XRT_TRY(read_clock(run, log, entry->end, &end));
    entry->record.duration_us = end - entry->record.start_us;
    earliest = XRT_MIN(earliest, entry->record.start_us);
  }
  for (size_t i = 0; i < log->count; i++) log->entries[i]->record.start_us -= earliest;
  xrt_log_publish(log);
  return XRT_OK;
}

static xrt_status watch(xrt_run *run, void *object, xrt_wait_event event) {
  timeline *self = object;
  xrt_log_begin_request(&self->log, run);
  self->is_abandoned |= event == XRT_WAIT_ABANDONED;
  return event == XRT_WAIT_FINISHED && !self->is_abandoned ? read_times(run, &self->log) : XRT_OK;
}

xrt_status xrt_timeline_create(xrt_preparer *preparer, const xrt_program *program, xrt_observers *observers,
                               xrt_observer *out_observer) {
  timeline *self = XRT_NEW(&preparer->scope->arena, timeline, 1);
  if (!self) return xrt_fail_memory(preparer->error);
  self->log.scope = preparer->scope;
  observers->timeline = &self->log.list;
  *out_observer = (xrt_observer){before, after, watch, self};
  return XRT_OK;
}
