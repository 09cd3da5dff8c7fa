/* Keeps a context's requests in order when they come on different streams, as they share its memory.
 *
 * A context that stays on one stream records nothing. The first time that it changes stream with a request
 * unfinished, the application may have destroyed the old stream, so the new one follows all the work that the
 * device has by then. From then on, each request records an event for the next. */
#pragma once

#include "runtime/device/driver.h"

typedef struct {
  CUstream stream; /* Of the last request that was not captured. */
  bool is_pending; /* No wait has seen that request end. */
  bool records_each_request;
  bool is_recorded; /* The event follows that request. */
  CUevent event;    /* Made when it is first needed. */
} xrt_stream_order;

/* CU_STREAM_PER_THREAD names another stream on each thread. */
static inline bool xrt_order_keeps_stream(const xrt_stream_order *order, CUstream stream) {
  return stream == order->stream && stream != CU_STREAM_PER_THREAD;
}

/* Makes later work on `stream` wait for the context's requests so far. */
xrt_status xrt_order_change_stream(xrt_context *context, CUstream stream);
/* Records the event after the last request, on its stream, which the caller knows to exist. */
xrt_status xrt_order_record(xrt_context *context);
