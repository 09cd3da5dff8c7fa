/* Which calls can share a batch, how large it can be, and how long it may take. */
#pragma once

#include <xrt.h>

/* A call whose inputs have their dimensions, with the results of xrt_runner_check. */
typedef struct checked_call {
  xrt_call *call;
  int64_t sizes[XRT_MAX_SIZES];
  const xrt_model_variant *variant;
} checked_call;

/* Whether its rows are independent, and belong to no state. */
bool function_can_merge(const xrt_model_function *function);
/* Whether the batch is the first axis of every input and output, which is what Triton means by batching. */
bool function_is_batch_first(const xrt_model_function *function);
/* Whether a request's data could keep it running for ever. */
bool function_has_loops(const xrt_model_function *function);

/* How many GPUs it runs on. */
size_t function_rank_count(const xrt_model_function *function);

/* A call's rows, given its named sizes. It is at least 1. */
size_t function_rows(const xrt_model_function *function, const int64_t *sizes);
/* The largest batch size among the variants that have `like`'s other sizes, or among all if that is NULL. It
 * is 1 for a function with no batch size. */
size_t function_max_rows(const xrt_model_function *function, const xrt_model_variant *like);
/* The smallest such batch size that holds this many rows. */
size_t function_padded_rows(const xrt_model_function *function, const xrt_model_variant *like, size_t rows);

/* Whether two checked calls of a function that can merge may share a batch. Their variants must agree on the
 * other sizes, so that no short request is padded to the length of a long one. */
bool calls_can_merge(const xrt_model_function *function, const checked_call *a, const checked_call *b);

/* In nanoseconds: how long a batch with a loop may run before its requests are retried alone. `row_time` is
 * the longest that a row has taken lately, and `timeout` how long the requests may take in all. */
int64_t batch_time_limit(int64_t row_time, size_t rows, int64_t timeout);
/* Updates a maximum that slowly forgets. */
int64_t recent_maximum(int64_t maximum, int64_t value);
