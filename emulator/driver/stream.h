/* Streams and events. */
#ifndef XRT_EMULATOR_DRIVER_STREAM_H
#define XRT_EMULATOR_DRIVER_STREAM_H

#include "emulator/driver/task.h"

typedef struct capture capture;

/* The nodes that the next captured node will follow, and the edges to it. */
typedef struct {
  CUgraphNode *nodes;
  CUgraphEdgeData *edges;
  size_t count;
} frontier;

struct CUstream_st {
  handle_header handle;
  CUstream next; /* in its context */
  int ordinal;   /* its name in traces and messages; the legacy stream is 0 */
  uint64_t id;
  unsigned flags;
  int priority;
  bool per_thread;
  pthread_t thread;
  task *last;
  bool last_is_kernel;
  capture *capture;
  frontier frontier;
};

struct CUevent_st {
  handle_header handle;
  int ordinal;
  unsigned flags;
  bool recorded;
  task *last;          /* NULL if it was recorded with computing off */
  double record_time;  /* in that case */
  uint64_t capture_id; /* if it was last recorded in a capture */
  frontier frontier;
};

/* Finds the stream that a handle means, in a healthy context. */
CUresult stream_resolve(CUstream handle, CUstream *out_stream);
/* The same, for work, which the stream's context must be current for. Refuses a use of the legacy stream that
 * would join a capture. */
CUresult stream_resolve_for_work(CUstream handle, CUstream *out_stream);

static inline bool stream_is_legacy(CUstream stream) {
  return stream->ordinal == 0;
}

static inline bool stream_is_blocking(CUstream stream) {
  return !(stream->flags & CU_STREAM_NON_BLOCKING);
}

/* Captures, enqueues or does the work, and releases it. A programmatic kernel may overlap the one before it.
 */
CUresult stream_submit(CUstream stream, work *item, bool programmatic);
/* Makes a task the stream's last, submits it and releases it. */
void stream_append(CUstream stream, task *added, bool programmatic);

/* Waits for the stream's last task, and returns the sticky error. */
CUresult stream_wait(CUstream stream);
/* A task that follows all that has been submitted to a context. The caller releases it. */
CUresult stream_join_all(CUcontext context, task **out_join);
/* Waits for all that has been submitted to a context. */
void stream_wait_for_all(CUcontext context);
/* At a reset. */
void stream_discard_all(CUcontext context);

/* From now on, waiting for the event is waiting for this task. */
void event_set(CUevent event, task *last);

#endif
