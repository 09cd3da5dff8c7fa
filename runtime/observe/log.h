/* The records of a request. The next one reuses their memory. */
#pragma once

#include "runtime/observe/observe.h"

typedef struct {
  xrt_thunk_record record;
  CUevent start, end; /* For a timeline. */
} xrt_log_entry;

/* A log with only its scope set is empty. */
typedef struct {
  xrt_scope *scope;
  xrt_thunk_records list; /* Empty until published. */
  xrt_log_entry **entries;
  size_t count, capacity;
  uint64_t dropped;
  uint64_t request;
} xrt_log;

/* Of the innermost loop around the thunk, or -1. */
int64_t xrt_iteration_of(const xrt_run *run, const xrt_thunk *thunk);

/* Empties the log, and returns true, if the run is on a new request. */
bool xrt_log_begin_request(xrt_log *log, const xrt_run *run);
/* Gives NULL once the context's limit is reached. */
xrt_status xrt_log_add(xrt_log *log, xrt_run *run, const xrt_thunk *thunk, xrt_log_entry **out_entry);
void xrt_log_publish(xrt_log *log);
