/* The outputs of requests that the device cut short, for as long as nobody has been told.
 *
 * xrt_wait is optional, so without this such a buffer could be read, or given to the next request, as if it
 * held a result. Each is reported once, and forgotten when xrt sees it overwritten or freed. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "runtime/base/error.h"

/* A context whose requests can fail on the device. */
typedef struct xrt_output_source {
  /* Calls xrt_partial_outputs_add for failures that it has not added yet. Any thread calls it, with the lock
   * held. */
  void (*collect)(void *object);
  void *object;
  struct xrt_output_source *next;
} xrt_output_source;

typedef struct {
  pthread_mutex_t lock;
  xrt_output_source *sources;
  struct xrt_partial_output_entry *_Atomic first;
} xrt_partial_outputs;

static inline bool xrt_partial_outputs_exist(const xrt_partial_outputs *outputs) {
  return atomic_load_explicit(&outputs->first, memory_order_relaxed) != NULL;
}

void xrt_partial_outputs_attach(xrt_partial_outputs *outputs, xrt_output_source *source);
/* Also forgets the source's buffers. */
void xrt_partial_outputs_detach(xrt_partial_outputs *outputs, xrt_output_source *source);

typedef struct {
  const xrt_output_source *source;
  uint64_t request;
  xrt_stream stream;
  xrt_buffer buffer;
} xrt_partial_output;

/* With the lock held. False if host memory has run out. */
bool xrt_partial_outputs_add(xrt_partial_outputs *outputs, xrt_partial_output output, const xrt_error *cause);
/* With the lock held. Forgets the buffers of the source's requests from `request` on. */
void xrt_partial_outputs_dismiss(xrt_partial_outputs *outputs, const xrt_output_source *source,
                                 uint64_t request);

/* For bytes that are read: fails with the cause if any is a partial output. */
xrt_status xrt_partial_outputs_check(xrt_partial_outputs *outputs, xrt_buffer bytes, xrt_error *error);
/* For a stream that has run dry, whose copies may have read any: fails if one of its requests left some. */
xrt_status xrt_partial_outputs_check_stream(xrt_partial_outputs *outputs, xrt_stream stream,
                                            xrt_error *error);
/* For bytes that are overwritten or freed. */
void xrt_partial_outputs_forget(xrt_partial_outputs *outputs, xrt_buffer bytes);
