/* The state of one request at a time. */
#pragma once

#include "runtime/execute/buffer_sets.h"
#include "runtime/execute/executable.h"
#include "runtime/execute/limits.h"
#include "runtime/observe/observe.h"
#include "runtime/thunk/loader.h"
#include "runtime/thunk/run.h"

/* How much a context leaves to graphs. It steps down when the driver refuses one. */
typedef enum { XRT_TIER_FULL, XRT_TIER_NO_OVERLAP, XRT_TIER_NO_CONDITIONALS, XRT_TIER_STREAM } xrt_tier;

typedef struct {
  xrt_watch_function *watch;
  void *object;
  bool polls;
} xrt_watcher;

struct xrt_context {
  xrt_run run; /* First, so that thunks' calls find the rest. */
  atomic_bool is_busy;
  xrt_executable *executable;
  const xrt_program *program;
  xrt_scope scope;
  xrt_context_options options;
  xrt_context_statistics statistics;
  xrt_request_limits limits;

  xrt_tier tier;
  const xrt_plan *plan; /* NULL at XRT_TIER_STREAM. */
  xrt_plan plan_without_conditionals;
  xrt_buffer_sets sets;

  /* The request under way, or the last one. */
  xrt_buffer_set *set;
  const xrt_schedule *schedules; /* NULL while thunks are simply enqueued. */
  CUstream request_stream;
  bool is_captured;
  uint64_t seed;

  bool may_wait_or_allocate;
  CUstream own_stream; /* For preparing, capturing and uploading. */
  xrt_buffer scratch;
  CUdeviceptr workspace;
  CUdeviceptr *bases;  /* By allocation, but for inputs and outputs. */
  CUdeviceptr mailbox; /* Pinned, for xrt_run_read. */
  uint64_t random_state;

  /* Only if side streams are real. Lane 0 is the request's stream. */
  CUstream *lanes;
  CUevent *lane_events, *events;

  xrt_watcher *watchers;
  size_t watcher_count;
  bool has_polling_watcher;
  xrt_observer *observers;
  size_t observer_count;
  const xrt_thunk_records *timeline, *checksums; /* Their observers', or NULL. */
};

static inline xrt_context *xrt_context_of(const xrt_run *run) {
  return (xrt_context *)run;
}

/* Takes the context for one call, with its device current. Follow with xrt_context_leave on success. */
static inline xrt_status xrt_context_enter(xrt_context *context, xrt_guard *guard, xrt_error *error) {
  if (atomic_exchange_explicit(&context->is_busy, true, memory_order_acquire)) {
    XRT_TRY(xrt_check_not_forked(error));
    return xrt_fail(error, XRT_BUSY, "another call is using the context; give each thread one of its own");
  }
  context->run.error = error;
  xrt_status status = xrt_device_enter_to_enqueue(context->scope.device, guard, error);
  if (status != XRT_OK) atomic_store_explicit(&context->is_busy, false, memory_order_release);
  return status;
}

static inline void xrt_context_leave(xrt_context *context, xrt_guard *guard) {
  xrt_device_leave(context->scope.device, guard);
  atomic_store_explicit(&context->is_busy, false, memory_order_release);
}

xrt_graph_settings xrt_context_graph_settings(xrt_context *context);

/* Drops all graphs and goes on with less. `why` becomes the statistics' fallback. */
xrt_status xrt_context_fall_back(xrt_context *context, xrt_tier tier, const char *why, xrt_error *error);

/* Tells the watchers, and gives the first status that is not XRT_OK. */
xrt_status xrt_context_notify(xrt_context *context, xrt_wait_event event);

/* Side streams start after the request's stream and end before it. */
xrt_status xrt_lanes_create(xrt_context *context, xrt_error *error);
xrt_status xrt_lanes_fork(xrt_context *context);
xrt_status xrt_lanes_join(xrt_context *context);
