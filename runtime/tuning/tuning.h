/* Timing a library's candidates for a problem on the device, once for each GPU model and library version. */
#pragma once

#include "runtime/thunk/loader.h"

/* Two problems with the same name must have the same candidates, in the same order. */
typedef struct {
  char text[2048];
  size_t length; /* Of all that was added, which may not have fitted. */
} xrt_problem_name;

void xrt_problem_name_add(xrt_problem_name *name, const char *format, ...) XRT_PRINTF(2);

typedef struct {
  const CUdeviceptr *addresses; /* Of the problem's buffers; 0 for an empty one. */
  CUstream stream;
  xrt_scope *scope; /* For more memory. It closes when the last candidate has been timed. */
  xrt_error *error;
} xrt_trial;

typedef struct {
  const char *library;
  size_t version;
  xrt_problem_name name;
  const uint64_t *sizes;
  size_t buffer_count;
  size_t candidate_count;
  /* Enqueues a candidate once. Its first call is not timed. A candidate that fails is left out. */
  xrt_status (*try_candidate)(void *state, size_t index, const xrt_trial *trial);
  void *state;
  /* Too slow to time at each load, so with a read-only cache that lacks it, the first candidate wins. */
  bool is_costly;
} xrt_problem;

/* Finds the winner in the loader's tuning cache, or measures it and adds it there. */
xrt_status xrt_tune(xrt_loader *loader, const xrt_problem *problem, size_t *out_winner, xrt_error *error);
