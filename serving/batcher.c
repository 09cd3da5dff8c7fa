/* There are no worker threads. The thread of the oldest request runs the batch for all that are in it, so a
 * request that finds the server idle is never handed from one thread to another.
 *
 * One request's data can fail a batch, or keep it in a loop for ever. So a batch with a loop has a time limit
 * well within its requests' deadlines, and the requests of a batch that fails or overruns are retried alone.
 * The first retry has that limit too, so that an endless request goes behind the others. */
#include "serving/batcher.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/queue.h>

typedef enum job_stage { MERGEABLE, FIRST_RETRY, ALONE } job_stage;

/* It lives on the stack of the thread that waits for it. */
typedef struct job {
  TAILQ_ENTRY(job) link; /* In the queue, and then in a batch. */
  batch_queue *queue;
  const checked_call *work;
  const request_limits *limits;
  failure *why;
  size_t rows;
  int64_t arrival, queued_at;
  job_stage stage;
  enum { QUEUED, RUNNING, SUCCEEDED, FAILED } status;
  pthread_cond_t changed;
} job;

typedef TAILQ_HEAD(job_list, job) job_list;

struct batch_queue {
  SLIST_ENTRY(batch_queue) link;
  const xrt_model_function *function;
  function_metrics *metrics;
  bool merges, has_loops;
  size_t max_rows;
  job_list jobs;
  size_t job_count, row_count;
  int64_t row_time; /* The longest that a row has taken lately. */
};

struct batcher {
  xrt_runner *runner;
  const serving_options *options;
  pthread_mutex_t lock;
  SLIST_HEAD(, batch_queue) queues;
  size_t idle_instances;
  int64_t max_delay;
};

typedef struct batch {
  job_list jobs;
  size_t count, rows;
  int64_t deadline;   /* The last of its jobs'. */
  int64_t time_limit; /* 0 if it may run until the deadline. */
} batch;

batcher *batcher_create(xrt_runner *runner, const serving_options *options) {
  batcher *self = malloc(sizeof *self);
  if (!self) return NULL;
  *self = (batcher){.runner = runner,
                    .options = options,
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .idle_instances = xrt_runner_get_info(runner)->instance_count,
                    .max_delay = (int64_t)options->max_delay_us * MICROSECOND};
  return self;
}

void batcher_destroy(batcher *self) {
  if (!self) return;
  for (batch_queue *each = SLIST_FIRST(&self->queues), *next; each; each = next) {
    next = SLIST_NEXT(each, link);
    free(each);
  }
  pthread_mutex_destroy(&self->lock);
  free(self);
}

batch_queue *batcher_add_queue(batcher *self, const xrt_model_function *function, function_metrics *metrics) {
  batch_queue *queue = malloc(sizeof *queue);
  if (!queue) return NULL;
  *queue = (batch_queue){.function = function,
                         .metrics = metrics,
                         .merges = function_can_merge(function) && !self->options->keeps_apart,
                         .has_loops = function_has_loops(function),
                         .max_rows = function_max_rows(function, NULL)};
  TAILQ_INIT(&queue->jobs);
  SLIST_INSERT_HEAD(&self->queues, queue, link);
  return queue;
}

static void enqueue(job *self, bool is_first) {
  batch_queue *queue = self->queue;
  if (is_first) {
    TAILQ_INSERT_HEAD(&queue->jobs, self, link);
  } else {
    TAILQ_INSERT_TAIL(&queue->jobs, self, link);
  }
  self->status = QUEUED;
  queue->job_count++;
  queue->row_count += self->rows;
  queue->metrics->queued++;
}

static void dequeue(job *self) {
  batch_queue *queue = self->queue;
  TAILQ_REMOVE(&queue->jobs, self, link);
  queue->job_count--;
  queue->row_count -= self->rows;
  queue->metrics->queued--;
}

/* The job whose thread should run a batch now, or NULL. */
static job *next_leader(batcher *self, int64_t now) {
  if (!self->idle_instances) return NULL;
  job *oldest = NULL;
  batch_queue *queue;
  SLIST_FOREACH(queue, &self->queues, link) {
    job *first = TAILQ_FIRST(&queue->jobs);
    if (!first || (oldest && oldest->queued_at <= first->queued_at)) continue;
    if (first->stage != MERGEABLE || queue->row_count >= queue->max_rows ||
        now - first->arrival >= self->max_delay) {
      oldest = first;
    }
  }
  return oldest;
}

static void wake_leader(batcher *self) {
  job *leader = next_leader(self, clock_now());
  if (leader) pthread_cond_signal(&leader->changed);
}

static bool can_join(const job *leader, const job *other) {
  return other->stage == MERGEABLE && calls_can_merge(leader->queue->function, leader->work, other->work);
}

/* Takes the leader, and those after it that fit. */
static void take_batch(job *leader, int64_t now, batch *taken) {
  batch_queue *queue = leader->queue;
  size_t room =
      leader->stage == MERGEABLE ? function_max_rows(queue->function, leader->work->variant) : leader->rows;
  int64_t timeout = 0;
  for (job *each = leader, *next; each && taken->rows < room; each = next) {
    next = TAILQ_NEXT(each, link);
    if (each != leader && (taken->rows + each->rows > room || !can_join(leader, each))) continue;
    dequeue(each);
    TAILQ_INSERT_TAIL(&taken->jobs, each, link);
    each->status = RUNNING;
    taken->count++;
    taken->rows += each->rows;
    taken->deadline = MAX(taken->deadline, each->limits->deadline);
    timeout = MAX(timeout, each->limits->deadline - each->arrival);
    histogram_add(&queue->metrics->queue_time, now - each->queued_at);
  }
  if (queue->has_loops && (taken->count > 1 || leader->stage == FIRST_RETRY)) {
    taken->time_limit = batch_time_limit(queue->row_time, taken->rows, timeout);
  }
}

static bool run_batch(batcher *self, const batch *work, int64_t start, failure *why) {
  const job *leader = TAILQ_FIRST(&work->jobs), *each;
  xrt_call only, *calls = work->count > 1 ? malloc(work->count * sizeof *calls) : &only;
  if (!calls) return fail_for_memory(why);
  size_t count = 0;
  TAILQ_FOREACH(each, &work->jobs, link) calls[count++] = *each->work->call;

  int64_t end = work->time_limit ? MIN(work->deadline, start + work->time_limit) : work->deadline;
  calls->timeout_ms = end == NO_DEADLINE ? 0 : MAX(end - start, 0) / MILLISECOND + 1;
  calls->is_cancelled = count == 1 ? (const bool *)leader->limits->is_cancelled : NULL;
  xrt_error error;
  bool has_results =
      check_device(why) && succeeded(xrt_runner_run_batch(self->runner, calls, count, &error), &error, why);
  if (calls != &only) free(calls);
  return has_results;
}

static void count_batch(const batch *done, int64_t duration) {
  const job *leader = TAILQ_FIRST(&done->jobs);
  function_metrics *metrics = leader->queue->metrics;
  histogram_add(&metrics->batch_time, duration);
  metrics->run_time += duration * done->count;
  metrics->rows += done->rows;
  metrics->padding_rows +=
      function_padded_rows(leader->queue->function, leader->work->variant, done->rows) - done->rows;
}

static void learn_row_time(batch_queue *queue, int64_t row_time) {
  /* The time limits were too short for this function, so those that overran them may merge again. */
  if (row_time > SECOND && row_time > 4 * queue->row_time && queue->merges) {
    job *each;
    TAILQ_FOREACH(each, &queue->jobs, link) each->stage = MERGEABLE;
  }
  queue->row_time = recent_maximum(queue->row_time, row_time);
}

/* Ends the batch's jobs, or queues them again. */
static void settle(batch *done, bool has_results, const failure *why, int64_t now) {
  for (job *each; (each = TAILQ_LAST(&done->jobs, job_list));) {
    TAILQ_REMOVE(&done->jobs, each, link);
    each->queued_at = now;
    if (has_results) {
      each->status = SUCCEEDED;
    } else if (done->count > 1) {
      each->stage = FIRST_RETRY;
      enqueue(each, true);
    } else if (done->time_limit && why->kind == FAILURE_TIMEOUT) {
      each->stage = ALONE;
      enqueue(each, false);
    } else {
      each->status = FAILED;
      *each->why = *why;
    }
    pthread_cond_signal(&each->changed);
  }
}

/* Called with the lock, which it gives up while the batch runs. */
static void lead_batch(batcher *self, job *leader, int64_t start) {
  batch work = {.jobs = TAILQ_HEAD_INITIALIZER(work.jobs)};
  take_batch(leader, start, &work);
  self->idle_instances--;
  wake_leader(self);
  pthread_mutex_unlock(&self->lock);

  failure why;
  bool has_results = run_batch(self, &work, start, &why);
  int64_t end = clock_now();
  if (has_results) count_batch(&work, end - start);

  pthread_mutex_lock(&self->lock);
  if (has_results) learn_row_time(leader->queue, (end - start) / (int64_t)work.rows);
  settle(&work, has_results, &why, end);
  self->idle_instances++;
  wake_leader(self);
}

static void wait_until_done(batcher *self, job *mine) {
  while (mine->status == QUEUED || mine->status == RUNNING) {
    int64_t now = clock_now(), delay_end = mine->arrival + self->max_delay;
    if (mine->status == RUNNING) {
      /* The batch is writing its outputs, so it cannot leave. */
      pthread_cond_wait(&mine->changed, &self->lock);
    } else if (!limits_check(mine->limits, mine->why)) {
      dequeue(mine);
      mine->status = FAILED;
      wake_leader(self);
    } else if (next_leader(self, now) == mine) {
      lead_batch(self, mine, now);
    } else {
      wake_leader(self);
      limits_wait(mine->limits, &mine->changed, &self->lock, delay_end > now ? delay_end : NO_DEADLINE);
    }
  }
}

bool batcher_run(batcher *self, batch_queue *queue, const checked_call *work, const request_limits *limits,
                 failure *why) {
  int64_t now = clock_now();
  job mine = {.queue = queue,
              .work = work,
              .limits = limits,
              .why = why,
              .rows = function_rows(queue->function, work->sizes),
              .arrival = now,
              .queued_at = now,
              .stage = queue->merges ? MERGEABLE : ALONE};
  condition_init(&mine.changed);
  pthread_mutex_lock(&self->lock);
  bool has_room = queue->job_count < self->options->max_queue;
  if (has_room) {
    enqueue(&mine, false);
    wait_until_done(self, &mine);
  }
  pthread_mutex_unlock(&self->lock);
  pthread_cond_destroy(&mine.changed);
  return has_room ? mine.status == SUCCEEDED
                  : fail(why, FAILURE_UNAVAILABLE, "the queue is full: try again later");
}

void batcher_flush(batcher *self) {
  pthread_mutex_lock(&self->lock);
  self->max_delay = 0;
  wake_leader(self);
  pthread_mutex_unlock(&self->lock);
}
