/* A function's queue, and its pool of lanes. */
#pragma once

#include "lane.h"
#include "metrics.h"

typedef struct batcher batcher;

/* It borrows its arguments. Destroy it even after a failure, and only when no thread is in batcher_run. */
bool batcher_create(const loaded_function *function, const settings *options, function_metrics *metrics,
                    batcher **out_batcher, failure *why);
void batcher_destroy(batcher *self);

/* Fills in the request's outputs, or fails at once if the queue is full. Any thread may call it. */
bool batcher_run(batcher *self, const request *work, failure *why);

/* From now on, no request waits for a fuller batch. */
void batcher_flush(batcher *self);
