#include "runtime/observe/log.h"

enum { DEFAULT_MAX_RECORDS = 100000 };

int64_t xrt_iteration_of(const xrt_run *run, const xrt_thunk *thunk) {
  if (thunk->is_unrolled) return (int64_t)thunk->iteration;
  return run->loop ? (int64_t)run->loop->iteration : -1;
}

bool xrt_log_begin_request(xrt_log *log, const xrt_run *run) {
  if (log->request == run->request) return false;
  *log = (xrt_log){
      .scope = log->scope, .entries = log->entries, .capacity = log->capacity, .request = run->request};
  return true;
}

xrt_status xrt_log_add(xrt_log *log, xrt_run *run, const xrt_thunk *thunk, xrt_log_entry **out_entry) {
  *out_entry = NULL;
  if (log->count == (run->options->max_records ? run->options->max_records : DEFAULT_MAX_RECORDS)) {
    log->dropped++;
    return XRT_OK;
  }
  if (log->count == log->capacity) {
    xrt_arena *arena = &log->scope->arena;
    xrt_log_entry *fresh = XRT_NEW(arena, xrt_log_entry, 1);
    if (!fresh || !XRT_APPEND(arena, log->entries, log->capacity)) return xrt_fail_memory(run->error);
    log->entries[log->count] = fresh;
  }
  *out_entry = log->entries[log->count++];
  (*out_entry)->record =
      (xrt_thunk_record){.thunk = thunk->index,
                         .kind = thunk->kind->name,
                         .annotation = thunk->annotation,
                         .iteration = xrt_iteration_of(run, thunk),
                         .stream = thunk->async_stream_index ? thunk->async_stream_index : run->stream_index};
  return XRT_OK;
}

/* An entry starts with its record. */
void xrt_log_publish(xrt_log *log) {
  log->list = (xrt_thunk_records){log->count, (const xrt_thunk_record *const *)log->entries, log->dropped};
}
