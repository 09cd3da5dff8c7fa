#include "metrics.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"

/* In seconds. The last bucket has no bound. */
static const double bounds[BUCKET_COUNT - 1] = {1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025,
                                                0.05, 0.1,    0.25, 0.5,  1,      2.5,  5,    10};

typedef struct series {
  struct series *next;
  function_metrics metrics;
  char label[]; /* model="NAME" */
} series;

server_metrics totals;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static series *all_series;

static series *series_create(const char *name) {
  series *self = calloc(1, sizeof *self + sizeof "model=\"\"" + 2 * strlen(name));
  if (!self) return NULL;
  char *end = stpcpy(self->label, "model=\"");
  for (; *name; name++) {
    if (strchr("\\\"\n", *name)) *end++ = '\\';
    *end++ = *name == '\n' ? 'n' : *name;
  }
  *end = '"';
  return self;
}

function_metrics *metrics_of(const char *function_name) {
  series *fresh = series_create(function_name);
  if (!fresh) return NULL;
  pthread_mutex_lock(&lock);
  series **place = &all_series;
  while (*place && strcmp((*place)->label, fresh->label) != 0) place = &(*place)->next;
  if (!*place) *place = fresh;
  series *found = *place;
  pthread_mutex_unlock(&lock);
  if (found != fresh) free(fresh);
  return &found->metrics;
}

void histogram_add(histogram *self, int64_t nanoseconds) {
  size_t bucket = 0;
  while (bucket < BUCKET_COUNT - 1 && (double)nanoseconds > bounds[bucket] * SECOND) bucket++;
  self->buckets[bucket]++;
  self->nanoseconds += nanoseconds;
}

void code_counts_add(code_counts *self, unsigned code) {
  self->counts[code - FIRST_CODE]++;
}

/* `label` is empty for the server's own metrics. */
typedef void printer(FILE *file, const char *name, const char *label, const void *metric);

static void print_number(FILE *file, const char *name, const char *label, const void *metric) {
  uint64_t value = *(const counter *)metric;
  (void)fprintf(file, *label ? "%s{%s} %" PRIu64 "\n" : "%s%s %" PRIu64 "\n", name, label, value);
}

static void print_codes(FILE *file, const char *name, const char *label, const void *metric) {
  for (unsigned code = FIRST_CODE; code < FIRST_CODE + CODE_COUNT; code++) {
    uint64_t count = ((const code_counts *)metric)->counts[code - FIRST_CODE];
    if (!count && code != HTTP_OK) continue;
    (void)fprintf(file, "%s{%s%scode=\"%u\"} %" PRIu64 "\n", name, label, *label ? "," : "", code, count);
  }
}

static void print_histogram(FILE *file, const char *name, const char *label, const void *metric) {
  const histogram *times = metric;
  uint64_t count = 0;
  for (size_t i = 0; i < BUCKET_COUNT - 1; i++) {
    count += times->buckets[i];
    (void)fprintf(file, "%s_bucket{%s,le=\"%g\"} %" PRIu64 "\n", name, label, bounds[i], count);
  }
  count += times->buckets[BUCKET_COUNT - 1];
  (void)fprintf(file, "%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", name, label, count);
  (void)fprintf(file, "%s_sum{%s} %.9f\n", name, label, (double)times->nanoseconds / SECOND);
  (void)fprintf(file, "%s_count{%s} %" PRIu64 "\n", name, label, count);
}

#define OF_SERVER(field) false, offsetof(server_metrics, field)
#define OF_FUNCTION(field) true, offsetof(function_metrics, field)

static const struct family {
  const char *name, *type;
  printer *print;
  bool is_by_function;
  size_t offset;
  const char *help;
} families[] = {
    {"xrt_requests_total", "counter", print_codes, OF_FUNCTION(requests), "Inference requests."},
    {"xrt_request_seconds", "histogram", print_histogram, OF_FUNCTION(request_time),
     "From a whole request to its successful answer."},
    {"xrt_queue_seconds", "histogram", print_histogram, OF_FUNCTION(queue_time), "Time in the queue."},
    {"xrt_batch_seconds", "histogram", print_histogram, OF_FUNCTION(batch_time),
     "Time to run a batch, with its copies."},
    {"xrt_rows_total", "counter", print_number, OF_FUNCTION(rows), "Rows computed for requests."},
    {"xrt_padding_rows_total", "counter", print_number, OF_FUNCTION(padding_rows), "Rows of padding."},
    {"xrt_queued_requests", "gauge", print_number, OF_FUNCTION(queued), "Requests in the queue."},
    {"xrt_http_responses_total", "counter", print_codes, OF_SERVER(responses), "Answers on all paths."},
    {"xrt_connections", "gauge", print_number, OF_SERVER(connections), "Open connections."},
    {"xrt_active_requests", "gauge", print_number, OF_SERVER(active_requests),
     "Requests between their headers and the end of their answer."},
    {"xrt_buffered_bytes", "gauge", print_number, OF_SERVER(buffered_bytes), "Request bodies in memory."},
    {"xrt_client_timeouts_total", "counter", print_number, OF_SERVER(client_timeouts),
     "Connections closed for being slow or idle."},
    {"xrt_loads_total", "counter", print_number, OF_SERVER(loads), "Models loaded or reloaded."},
    {"xrt_failed_loads_total", "counter", print_number, OF_SERVER(failed_loads), "Loads that failed."},
};

void metrics_print(FILE *file) {
  pthread_mutex_lock(&lock);
  for (const struct family *f = families; f < families + sizeof families / sizeof *families; f++) {
    (void)fprintf(file, "# HELP %s %s\n# TYPE %s %s\n", f->name, f->help, f->name, f->type);
    if (!f->is_by_function) f->print(file, f->name, "", (char *)&totals + f->offset);
    for (series *each = all_series; f->is_by_function && each; each = each->next) {
      f->print(file, f->name, each->label, (char *)&each->metrics + f->offset);
    }
  }
  pthread_mutex_unlock(&lock);
}
