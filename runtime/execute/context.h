/* The state of one request at a time. Each part has a header of its own, which says what it is for. */
#pragma once

#include "runtime/execute/buffer_sets.h"
#include "runtime/execute/executable.h"
#include "runtime/execute/graph_cache.h"
#include "runtime/execute/limits.h"
#include "runtime/execute/memory.h"
#include "runtime/execute/order.h"
#include "runtime/execute/side_streams.h"
#include "runtime/execute/watchers.h"
#include "runtime/observe/observe.h"

/* The request under way, or the last one. */
typedef struct {
  CUstream stream;
  bool is_captured;
  const xrt_schedule *schedules; /* NULL while thunks are simply enqueued. */
  uint64_t seed;                 /* 0 until a thunk asks for it. */
  uint64_t random_state;
} xrt_current_request;

struct xrt_context {
  xrt_run run; /* First, so that thunks' calls find the rest. */
  atomic_bool is_busy;
  xrt_guard guard; /* Of the call that holds is_busy. */
  xrt_executable *executable;
  const xrt_program *program;
  xrt_scope scope;
  CUstream own_stream; /* For preparing, capturing and uploading. */
  xrt_context_options options;
  xrt_context_statistics statistics;

  xrt_current_request request;
  xrt_context_memory memory;
  xrt_buffer_sets sets;
  xrt_graph_cache graphs;
  xrt_stream_order order;
  xrt_limits limits;
  xrt_side_streams side_streams;
  xrt_watchers watchers;
  xrt_observers observers;
};

static inline xrt_context *xrt_context_of(const xrt_run *run) {
  return (xrt_context *)run;
}

/* Takes the context for one call, with its device current. Follow with xrt_context_leave on success. */
static inline xrt_status xrt_context_enter(xrt_context *context, xrt_error *error) {
  if (atomic_exchange_explicit(&context->is_busy, true, memory_order_acquire)) {
    XRT_TRY(xrt_check_not_forked(error));
    return xrt_fail(error, XRT_BUSY, "another call is using the context; give each thread one of its own");
  }
  context->run.error = error;
  xrt_status status = xrt_device_enter_to_enqueue(context->scope.device, &context->guard, error);
  if (status != XRT_OK) atomic_store_explicit(&context->is_busy, false, memory_order_release);
  return status;
}

/* Allows the rest of the call to allocate and to wait while another thread captures. */
static inline xrt_status xrt_context_relax_capture(xrt_context *context) {
  return xrt_device_relax_capture(context->scope.device, &context->guard, context->run.error);
}

static inline void xrt_context_leave(xrt_context *context) {
  xrt_device_leave(context->scope.device, &context->guard);
  atomic_store_explicit(&context->is_busy, false, memory_order_release);
}
