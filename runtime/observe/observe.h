/* The observers that a context's options can ask for. */
#pragma once

#include <xrt.h>

#include "runtime/ir/program.h"
#include "runtime/thunk/loader.h"
#include "runtime/thunk/run.h"

/* Sees every thunk that is not transparent, before and after it is enqueued. */
typedef struct {
  xrt_status (*before)(xrt_run *run, const xrt_thunk *thunk, void *object);
  xrt_status (*after)(xrt_run *run, const xrt_thunk *thunk, void *object);
  xrt_watch_function *watch;
  void *object;
} xrt_observer;

/* Those of one context. */
typedef struct {
  xrt_observer *list;
  size_t count;
  const xrt_thunk_records *timeline, *checksums; /* NULL unless they were asked for. */
} xrt_observers;

xrt_status xrt_observers_prepare(xrt_preparer *preparer, const xrt_program *program,
                                 xrt_observers *observers);

/* Makes one kind of observer. One that keeps records points `observers` to them. */
typedef xrt_status xrt_observer_factory(xrt_preparer *preparer, const xrt_program *program,
                                        xrt_observers *observers, xrt_observer *out_observer);
xrt_observer_factory xrt_checker_create, xrt_timeline_create, xrt_ranges_create;
