/* Counters for Prometheus. Any thread may update them. */
#pragma once

#include <stdatomic.h>
#include <stdio.h>

#include "serving/failure.h"

typedef _Atomic uint64_t counter;

enum { BUCKET_COUNT = 17 };

typedef struct histogram {
  counter buckets[BUCKET_COUNT];
  counter nanoseconds;
} histogram;

/* How many requests ended in each way. FAILURE_NONE counts the successes. */
typedef struct outcomes {
  counter counts[FAILURE_KIND_COUNT];
} outcomes;

typedef struct function_metrics {
  outcomes requests;
  counter queued, rows, padding_rows;
  histogram request_time, queue_time, batch_time;
  /* Sums in nanoseconds over requests: of the batch that each ran in, and of those that failed. */
  counter run_time, failed_time;
  counter last_request_ms;                          /* Since 1970. */
  counter prompt_tokens, cached_tokens, new_tokens; /* Of a language model. */
  counter slots, used_slots;
  histogram first_token_time, token_time;
} function_metrics;

typedef struct server_metrics {
  counter sequences, loads, failed_loads;
} server_metrics;

extern server_metrics totals;

/* The same ones for the same name, so that they outlast a reload. NULL if memory ran out. */
function_metrics *metrics_of(const char *function_name);
/* Counts a request that began at `start` and has ended now. */
void metrics_count_request(function_metrics *self, failure_kind outcome, int64_t start);

void histogram_add(histogram *self, int64_t nanoseconds);
uint64_t histogram_count(const histogram *self);

/* In Prometheus's text format. */
typedef struct metrics_page {
  FILE *file;
  const unsigned *codes; /* The front end's number for each failure_kind. */
} metrics_page;

/* Prints all of the above. */
void metrics_print(const metrics_page *page);
/* These print one of a front end's own. */
void metrics_print_number(const metrics_page *page, const char *name, const char *type, const char *help,
                          const counter *value);
void metrics_print_outcomes(const metrics_page *page, const char *name, const char *help,
                            const outcomes *value);
