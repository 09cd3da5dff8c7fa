/* The thunks and observers that take part in a context's waits. */
#pragma once

#include "runtime/thunk/loader.h"

typedef struct {
  xrt_watch_function *watch;
  void *object;
  bool polls;
} xrt_watcher;

typedef struct {
  xrt_watcher *list;
  size_t count;
  bool any_polls;
} xrt_watchers;

/* Tells all of them, and gives the first status that is not XRT_OK. */
xrt_status xrt_watchers_notify(const xrt_watchers *watchers, xrt_run *run, xrt_wait_event event);
/* The same where the call has an error already, or nobody to report one to. */
void xrt_watchers_notify_quietly(const xrt_watchers *watchers, xrt_run *run, xrt_wait_event event);
