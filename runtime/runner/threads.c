#include "runtime/runner/threads.h"

#include <pthread.h>
#include <stdlib.h>

#include "runtime/base/clock.h"
#include "runtime/base/thread.h"

typedef struct {
  xrt_threads *threads;
  pthread_t thread;
} member;

struct xrt_threads {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  size_t count;   /* Of members that have started. */
  uint64_t round; /* Counts the jobs. */
  xrt_job *job;   /* NULL tells the threads to end. */
  void *object;
  size_t working, undecided;
  bool is_agreed;
  atomic_bool has_failed; /* So that the others stop waiting for that member. */
  xrt_status status;
  xrt_error *error;
  member members[];
};

static void count_down(xrt_threads *threads, size_t *counter) {
  if (--*counter == 0) pthread_cond_broadcast(&threads->changed);
}

/* Entered and left with the lock held. */
static void work(xrt_threads *threads, size_t index) {
  xrt_error error;
  pthread_mutex_unlock(&threads->lock);
  xrt_set_cancellation_token(&threads->has_failed);
  xrt_status status = threads->job(threads->object, index, &error);
  xrt_set_cancellation_token(NULL);
  pthread_mutex_lock(&threads->lock);
  /* A rank can tell its peers that it has given up, and so make them time out, before it returns. */
  bool is_cause =
      threads->status == XRT_TIMEOUT && (status == XRT_OUT_OF_MEMORY || status == XRT_DEVICE_LOST);
  if (status != XRT_OK && (threads->status == XRT_OK || is_cause)) {
    threads->status = status;
    *threads->error = error;
    threads->has_failed = true;
  }
  count_down(threads, &threads->working);
}

static void *serve(void *object) {
  const member *self = object;
  xrt_threads *threads = self->threads;
  pthread_mutex_lock(&threads->lock);
  for (uint64_t done = 0;; done++) {
    while (threads->round == done) pthread_cond_wait(&threads->changed, &threads->lock);
    if (!threads->job) break;
    work(threads, (size_t)(self - threads->members));
  }
  pthread_mutex_unlock(&threads->lock);
  return NULL;
}

/* Entered and left with the lock held. */
static void announce(xrt_threads *threads, xrt_job *job) {
  threads->job = job;
  threads->round++;
  pthread_cond_broadcast(&threads->changed);
}

xrt_status xrt_threads_create(size_t count, xrt_threads **out_threads, xrt_error *error) {
  xrt_threads *threads = calloc(1, sizeof *threads + count * sizeof(member));
  if (!threads) return xrt_fail_memory(error);
  *threads = (xrt_threads){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, .count = 1};
  for (; threads->count < count; threads->count++) {
    member *next = &threads->members[threads->count];
    next->threads = threads;
    xrt_status status = xrt_thread_start(&next->thread, serve, next, error);
    if (status == XRT_OK) continue;
    xrt_threads_destroy(threads);
    return status;
  }
  *out_threads = threads;
  return XRT_OK;
}

void xrt_threads_destroy(xrt_threads *threads) {
  if (!threads) return;
  pthread_mutex_lock(&threads->lock);
  announce(threads, NULL);
  pthread_mutex_unlock(&threads->lock);
  for (size_t i = 1; i < threads->count; i++) pthread_join(threads->members[i].thread, NULL);
  pthread_cond_destroy(&threads->changed);
  pthread_mutex_destroy(&threads->lock);
  free(threads);
}

xrt_status xrt_threads_run(xrt_threads *threads, xrt_job *job, void *object, xrt_error *error) {
  pthread_mutex_lock(&threads->lock);
  threads->object = object;
  threads->working = threads->undecided = threads->count;
  threads->is_agreed = true;
  threads->has_failed = false;
  threads->status = XRT_OK;
  threads->error = error;
  announce(threads, job);
  work(threads, 0);
  while (threads->working) pthread_cond_wait(&threads->changed, &threads->lock);
  xrt_status status = threads->status;
  pthread_mutex_unlock(&threads->lock);
  return status;
}

bool xrt_threads_agree(xrt_threads *threads, bool is_ready) {
  pthread_mutex_lock(&threads->lock);
  threads->is_agreed &= is_ready;
  count_down(threads, &threads->undecided);
  while (threads->undecided) pthread_cond_wait(&threads->changed, &threads->lock);
  bool is_agreed = threads->is_agreed;
  pthread_mutex_unlock(&threads->lock);
  return is_agreed;
}
