#include "serving/metrics.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "serving/clock.h"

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

uint64_t histogram_count(const histogram *self) {
  uint64_t count = 0;
  for (size_t i = 0; i < BUCKET_COUNT; i++) count += self->buckets[i];
  return count;
}

void metrics_count_request(function_metrics *self, failure_kind outcome, int64_t start) {
  int64_t duration = clock_now() - start;
  self->requests.counts[outcome]++;
  if (outcome == FAILURE_NONE) {
    histogram_add(&self->request_time, duration);
  } else {
    self->failed_time += duration;
  }
  struct timespec now;
  (void)clock_gettime(CLOCK_REALTIME_COARSE, &now);
  atomic_store_explicit(&self->last_request_ms, now.tv_sec * 1000 + now.tv_nsec / MILLISECOND,
                        memory_order_relaxed);
}

/* `label` is empty for the server's own metrics. */
typedef void printer(const metrics_page *out, const char *name, const char *label, const void *metric);

static void print_number(const metrics_page *out, const char *name, const char *label, const void *metric) {
  uint64_t value = *(const counter *)metric;
  (void)fprintf(out->file, *label ? "%s{%s} %" PRIu64 "\n" : "%s%s %" PRIu64 "\n", name, label, value);
}

static void print_codes(const metrics_page *out, const char *name, const char *label, const void *metric) {
  for (failure_kind kind = FAILURE_NONE; kind < FAILURE_KIND_COUNT; kind++) {
    uint64_t count = ((const outcomes *)metric)->counts[kind];
    if (!count && kind != FAILURE_NONE) continue;
    (void)fprintf(out->file, "%s{%s%scode=\"%u\"} %" PRIu64 "\n", name, label, *label ? "," : "",
                  out->codes[kind], count);
  }
}

static void print_histogram(const metrics_page *out, const char *name, const char *label,
                            const void *metric) {
  const histogram *times = metric;
  uint64_t count = 0;
  for (size_t i = 0; i < BUCKET_COUNT - 1; i++) {
    count += times->buckets[i];
    (void)fprintf(out->file, "%s_bucket{%s,le=\"%g\"} %" PRIu64 "\n", name, label, bounds[i], count);
  }
  count += times->buckets[BUCKET_COUNT - 1];
  (void)fprintf(out->file, "%s_bucket{%s,le=\"+Inf\"} %" PRIu64 "\n", name, label, count);
  (void)fprintf(out->file, "%s_sum{%s} %.9f\n", name, label, (double)times->nanoseconds / SECOND);
  (void)fprintf(out->file, "%s_count{%s} %" PRIu64 "\n", name, label, count);
}

typedef enum scope { EACH_FUNCTION, EACH_LANGUAGE_MODEL } scope;

#define OF_FUNCTION(field) EACH_FUNCTION, offsetof(function_metrics, field)
#define OF_LANGUAGE_MODEL(field) EACH_LANGUAGE_MODEL, offsetof(function_metrics, field)

static const struct family {
  const char *name, *type;
  printer *print;
  scope scope;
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
    {"xrt_prompt_tokens_total", "counter", print_number, OF_LANGUAGE_MODEL(prompt_tokens),
     "Tokens of prompts."},
    {"xrt_cached_tokens_total", "counter", print_number, OF_LANGUAGE_MODEL(cached_tokens),
     "Tokens of prompts that were in the cache already."},
    {"xrt_generated_tokens_total", "counter", print_number, OF_LANGUAGE_MODEL(new_tokens),
     "Tokens generated."},
    {"xrt_first_token_seconds", "histogram", print_histogram, OF_LANGUAGE_MODEL(first_token_time),
     "From a whole request to its first token."},
    {"xrt_time_between_tokens_seconds", "histogram", print_histogram, OF_LANGUAGE_MODEL(token_time),
     "From one token to the next."},
    {"xrt_slots", "gauge", print_number, OF_LANGUAGE_MODEL(slots), "Requests that can generate at once."},
    {"xrt_used_slots", "gauge", print_number, OF_LANGUAGE_MODEL(used_slots), "Requests that are generating."},
};

static void print_heading(const metrics_page *page, const char *name, const char *type, const char *help) {
  (void)fprintf(page->file, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void metrics_print_number(const metrics_page *page, const char *name, const char *type, const char *help,
                          const counter *value) {
  print_heading(page, name, type, help);
  print_number(page, name, "", (const void *)value);
}

void metrics_print_outcomes(const metrics_page *page, const char *name, const char *help,
                            const outcomes *value) {
  print_heading(page, name, "counter", help);
  print_codes(page, name, "", value);
}

void metrics_print(const metrics_page *page) {
  pthread_mutex_lock(&lock);
  for (const struct family *f = families; f < families + sizeof families / sizeof *families; f++) {
    print_heading(page, f->name, f->type, f->help);
    for (series *each = all_series; each; each = each->next) {
      if (f->scope == EACH_LANGUAGE_MODEL && !each->metrics.slots && !each->metrics.prompt_tokens) continue;
      f->print(page, f->name, each->label, (char *)&each->metrics + f->offset);
    }
  }
  pthread_mutex_unlock(&lock);
  metrics_print_number(page, "xrt_sequences", "gauge", "Open sequences.", &totals.sequences);
  metrics_print_number(page, "xrt_loads_total", "counter", "Models loaded or reloaded.", &totals.loads);
  metrics_print_number(page, "xrt_failed_loads_total", "counter", "Loads that failed.", &totals.failed_loads);
}
