/* Counters for Prometheus. Any thread may update them. */
#pragma once

#include <stdatomic.h>
#include <stdio.h>

#include "failure.h"

typedef _Atomic uint64_t counter;

enum { BUCKET_COUNT = 17, FIRST_CODE = 200, CODE_COUNT = 400 };

typedef struct histogram {
  counter buckets[BUCKET_COUNT];
  counter nanoseconds;
} histogram;

typedef struct code_counts {
  counter counts[CODE_COUNT];
} code_counts;

typedef struct function_metrics {
  code_counts requests;
  counter queued, rows, padding_rows;
  histogram request_time, queue_time, batch_time;
} function_metrics;

typedef struct server_metrics {
  code_counts responses;
  counter connections, active_requests, buffered_bytes, client_timeouts, loads, failed_loads;
} server_metrics;

extern server_metrics totals;

/* The same ones for the same name, so that they outlast a reload. NULL if memory ran out. */
function_metrics *metrics_of(const char *function_name);

void histogram_add(histogram *self, int64_t nanoseconds);
void code_counts_add(code_counts *self, unsigned code);

/* In Prometheus's text format. */
void metrics_print(FILE *file);
