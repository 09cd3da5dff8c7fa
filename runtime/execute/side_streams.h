/* XLA's side streams, and the events that join them. Only a context without graphs has any. */
#pragma once

#include "runtime/device/driver.h"

typedef struct {
  CUstream *streams; /* By index; the first is the request's. NULL if the context has no others. */
  CUevent *tails;    /* By stream, to make one follow another. */
  CUevent *events;   /* The program's. */
} xrt_side_streams;

xrt_status xrt_side_streams_open(xrt_context *context, xrt_error *error);
/* They start after the request's stream, and end before it. */
xrt_status xrt_side_streams_fork(xrt_context *context);
xrt_status xrt_side_streams_join(xrt_context *context);
