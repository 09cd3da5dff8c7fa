/* The buffers through which chunks pass, and the threads that fill them. */
#pragma once

#include <pthread.h>

#include "runtime/device/scope.h"
#include "runtime/weights/chunks.h"

/* While the device takes one, the others are filled. */
enum { XRT_STAGE_COUNT = 5 };

typedef struct {
  xrt_scope scope;
  xrt_chunk_buffers buffers;
  size_t pinned_capacity, original_capacity;
  CUevent sent;

  const xrt_upload *upload;
  xrt_chunk chunk;
  pthread_t thread;
  bool has_thread;
  xrt_status status;
  xrt_error error;
} xrt_stage;

/* Pinning memory is slow, so one set serves all the uploads of a load. */
struct xrt_stages {
  xrt_scope scope;
  CUstream stream;
  xrt_stage stages[XRT_STAGE_COUNT];
};

/* Waits until the device has taken the stage's last chunk, and starts to fill it with the next. */
xrt_status xrt_stage_begin(xrt_stage *stage, const xrt_upload *upload, xrt_piece *next, xrt_error *error);
/* Waits until it is filled. Call it once for each xrt_stage_begin that succeeded. */
xrt_status xrt_stage_finish(xrt_stage *stage, xrt_error *error);
