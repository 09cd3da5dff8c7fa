/* One load of a model, ready for requests. */
#pragma once

#include "serving/batcher.h"
#include "serving/scheduler.h"
#include "serving/sequences.h"

/* A function, under the name that clients use: MODEL if it is the only one, and otherwise MODEL:FUNCTION. */
typedef struct endpoint {
  char *name;
  const xrt_model_function *function;
  function_metrics *metrics;
  batch_queue *queue;
} endpoint;

typedef struct deployment {
  const char *name;
  xrt_model *model;
  xrt_runner *runner;

  /* A model has either a scheduler of its own kind, or all that follows it. */
  const scheduler_type *scheduler_type;
  void *scheduler;

  batcher *batcher;
  sequence_table *sequences;
  endpoint *endpoints;
  size_t endpoint_count;

  /* The repository's, under its lock. */
  size_t users;
  bool is_retired, is_unloaded;
  struct deployment *older;
} deployment;

/* It borrows its arguments. NULL on failure. */
deployment *deployment_create(const serving_options *options, const char *name, const char *path,
                              failure *why);
void deployment_destroy(deployment *self);

/* A NULL name means the only function. */
const endpoint *deployment_find(const deployment *self, const char *function, failure *why);

/* Checks a call's inputs, and that it is part of a sequence exactly if the function has state. */
bool deployment_check(const deployment *self, const endpoint *target, xrt_call *call,
                      const sequence_step *step, checked_call *out_checked, failure *why);
/* Blocks until the call's outputs are there. */
bool deployment_run(deployment *self, const endpoint *target, checked_call *work, const sequence_step *step,
                    const request_limits *limits, failure *why);

/* From now on, no request waits for a fuller batch. */
void deployment_flush(deployment *self);
/* Logs which functions have a batch size but cannot be batched, and why. */
void deployment_log_batching(const deployment *self);
