/* The observers that a context's options can ask for. */
#pragma once

#include <xrt.h>

#include "runtime/thunk/loader.h"
#include "runtime/thunk/run.h"

/* Sees every thunk that is not transparent, before and after it is enqueued. */
typedef struct {
  xrt_status (*before)(xrt_run *run, const xrt_thunk *thunk, void *object);
  xrt_status (*after)(xrt_run *run, const xrt_thunk *thunk, void *object);
  xrt_watch_function *watch;
  void *object;
} xrt_observer;

xrt_status xrt_observers_prepare(xrt_context *context, xrt_preparer *preparer);

xrt_status xrt_checker_create(xrt_context *context, xrt_observer *out_observer, xrt_error *error);
xrt_status xrt_timeline_create(xrt_context *context, xrt_observer *out_observer, xrt_error *error);
xrt_status xrt_ranges_create(xrt_context *context, xrt_observer *out_observer, xrt_error *error);
