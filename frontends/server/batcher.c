/* There are no worker threads. The thread of the oldest request takes a lane and runs the batch for all that
 * are in it, so a request that finds the server idle is never handed from one thread to another. */
#include "batcher.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "clock.h"

/* It lives on the stack of the thread that waits for it. */
typedef struct job {
  TAILQ_ENTRY(job) link; /* In the queue, and then in a batch. */
  const request *request;
  failure *why;
  int64_t arrival;
  pthread_cond_t changed;
  bool is_done, has_result;
} job;

typedef TAILQ_HEAD(job_list, job) job_list;

typedef struct runner {
  SLIST_ENTRY(runner) link;
  lane *lane;
  const request **requests; /* Room for the largest batch. */
} runner;

struct batcher {
  const signature *signature;
  const settings *options;
  function_metrics *metrics;
  bool merges;

  pthread_mutex_t lock;
  job_list queue;
  size_t queued_jobs, queued_rows;
  int64_t max_delay;
  SLIST_HEAD(, runner) idle;
  runner runners[];
};

bool batcher_create(const loaded_function *function, const settings *options, function_metrics *metrics,
                    batcher **out_batcher, failure *why) {
  batcher *self = *out_batcher = calloc(1, sizeof *self + options->contexts * sizeof *self->runners);
  if (!self) return fail_for_memory(why);
  self->signature = &function->signature;
  self->options = options;
  self->metrics = metrics;
  self->merges = function->signature.is_by_rows && !options->keeps_apart;
  self->max_delay = self->merges ? (int64_t)options->max_delay_us * MICROSECOND : 0;
  self->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  TAILQ_INIT(&self->queue);
  for (runner *each = self->runners; each < self->runners + options->contexts; each++) {
    each->requests = calloc(signature_max_rows(self->signature), sizeof *each->requests);
    if (!each->requests) return fail_for_memory(why);
    if (!lane_create(function, options, &each->lane, why)) return false;
    SLIST_INSERT_HEAD(&self->idle, each, link);
  }
  return true;
}

void batcher_destroy(batcher *self) {
  if (!self) return;
  for (size_t i = 0; i < self->options->contexts; i++) {
    lane_destroy(self->runners[i].lane);
    free(self->runners[i].requests);
  }
  pthread_mutex_destroy(&self->lock);
  free(self);
}

static bool is_batch_full(const batcher *self) {
  return self->queued_rows >= signature_max_rows(self->signature);
}

static void wake_oldest(batcher *self) {
  if (!TAILQ_EMPTY(&self->queue) && !SLIST_EMPTY(&self->idle)) {
    pthread_cond_signal(&TAILQ_FIRST(&self->queue)->changed);
  }
}

static bool agree_on_unbatched_inputs(const request *a, const request *b) {
  const tensor_list *inputs = &a->signature->inputs;
  for (size_t i = 0; i < inputs->count; i++) {
    if (inputs->items[i].batch_axis == XRT_NO_BATCH_AXIS &&
        memcmp(a->inputs[i].data, b->inputs[i].data, tensor_bytes(&inputs->items[i], 1)) != 0) {
      return false;
    }
  }
  return true;
}

/* The oldest job, and those after it that fit. */
static void take_batch(batcher *self, job_list *batch) {
  size_t room = signature_max_rows(self->signature);
  const job *oldest = TAILQ_FIRST(&self->queue);
  int64_t now = clock_now();
  for (job *each = TAILQ_FIRST(&self->queue), *next; each && room; each = next) {
    next = self->merges ? TAILQ_NEXT(each, link) : NULL;
    if (each->request->rows > room) continue;
    if (each != oldest && !agree_on_unbatched_inputs(oldest->request, each->request)) continue;
    TAILQ_REMOVE(&self->queue, each, link);
    TAILQ_INSERT_TAIL(batch, each, link);
    room -= each->request->rows;
    self->queued_rows -= each->request->rows;
    self->queued_jobs--;
    self->metrics->queued--;
    histogram_add(&self->metrics->queue_time, now - each->arrival);
  }
}

static bool run_together(batcher *self, lane *on, const request *const *requests, size_t count,
                         failure *why) {
  int64_t start = clock_now();
  if (!check_device(why) || !lane_run(on, requests, count, why)) return false;
  histogram_add(&self->metrics->batch_time, clock_now() - start);
  size_t rows = 0;
  for (size_t i = 0; i < count; i++) rows += requests[i]->rows;
  const signature *function = self->signature;
  self->metrics->rows += rows;
  self->metrics->padding_rows += function->batch_sizes[signature_variant_for(function, rows)] - rows;
  return true;
}

static void run_batch(batcher *self, runner *on, job_list *batch) {
  size_t count = 0;
  job *each;
  TAILQ_FOREACH(each, batch, link) on->requests[count++] = each->request;
  failure shared;
  bool has_results = count > 1 && run_together(self, on->lane, on->requests, count, &shared);
  /* One request's data can fail a batch, as by tripping an assertion. Alone, each gets its own outcome. */
  TAILQ_FOREACH(each, batch, link) {
    each->has_result = has_results || run_together(self, on->lane, &each->request, 1, each->why);
  }
}

/* Called with the lock, which it gives up while the batch runs. */
static void lead_batch(batcher *self) {
  runner *on = SLIST_FIRST(&self->idle);
  SLIST_REMOVE_HEAD(&self->idle, link);
  job_list batch = TAILQ_HEAD_INITIALIZER(batch);
  take_batch(self, &batch);
  wake_oldest(self);

  pthread_mutex_unlock(&self->lock);
  run_batch(self, on, &batch);
  pthread_mutex_lock(&self->lock);

  SLIST_INSERT_HEAD(&self->idle, on, link);
  wake_oldest(self);
  job *each;
  TAILQ_FOREACH(each, &batch, link) {
    each->is_done = true;
    pthread_cond_signal(&each->changed);
  }
}

static void wait_until_done(batcher *self, job *mine) {
  while (!mine->is_done) {
    int64_t deadline = mine->arrival + self->max_delay;
    if (TAILQ_FIRST(&self->queue) != mine || SLIST_EMPTY(&self->idle)) {
      pthread_cond_wait(&mine->changed, &self->lock);
    } else if (is_batch_full(self) || clock_now() >= deadline) {
      lead_batch(self);
    } else {
      struct timespec until = clock_timespec(deadline);
      pthread_cond_timedwait(&mine->changed, &self->lock, &until);
    }
  }
}

bool batcher_run(batcher *self, const request *work, failure *why) {
  job mine = {.request = work, .why = why, .arrival = clock_now()};
  pthread_condattr_t monotonic;
  pthread_condattr_init(&monotonic);
  pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
  pthread_cond_init(&mine.changed, &monotonic);
  pthread_condattr_destroy(&monotonic);

  pthread_mutex_lock(&self->lock);
  bool has_room = self->queued_jobs < self->options->max_queue;
  if (has_room) {
    TAILQ_INSERT_TAIL(&self->queue, &mine, link);
    self->queued_rows += work->rows;
    self->queued_jobs++;
    self->metrics->queued++;
    if (is_batch_full(self)) wake_oldest(self);
    wait_until_done(self, &mine);
  }
  pthread_mutex_unlock(&self->lock);
  pthread_cond_destroy(&mine.changed);
  return has_room ? mine.has_result : fail(why, HTTP_UNAVAILABLE, "the queue is full: try again later");
}

void batcher_flush(batcher *self) {
  pthread_mutex_lock(&self->lock);
  self->max_delay = 0;
  wake_oldest(self);
  pthread_mutex_unlock(&self->lock);
}
