/* A model's queues, which merge requests into batches and share the runner's instances. */
#pragma once

#include "serving/deadline.h"
#include "serving/merging.h"
#include "serving/metrics.h"
#include "serving/options.h"

typedef struct batcher batcher;
typedef struct batch_queue batch_queue;

/* It borrows its arguments. NULL if memory ran out. Destroy it only when no thread is in batcher_run. */
batcher *batcher_create(xrt_runner *runner, const serving_options *options);
void batcher_destroy(batcher *self);

/* Adds a function's queue, before any request. The batcher owns it. NULL if memory ran out. */
batch_queue *batcher_add_queue(batcher *self, const xrt_model_function *function, function_metrics *metrics);

/* Fills in the call's outputs, or fails at once if the queue is full. Any thread may call it. */
bool batcher_run(batcher *self, batch_queue *queue, const checked_call *work, const request_limits *limits,
                 failure *why);

/* From now on, no request waits for a fuller batch. */
void batcher_flush(batcher *self);
