#include "serving/deadline.h"

#include <sys/param.h>

enum { CHECK_INTERVAL = 100 * MILLISECOND };

bool limits_check(const request_limits *self, failure *why) {
  if (self->is_cancelled && *self->is_cancelled) {
    return fail(why, FAILURE_CANCELLED, "the request was cancelled");
  }
  return clock_now() < self->deadline || fail(why, FAILURE_TIMEOUT, "the request's deadline has passed");
}

void limits_wait(const request_limits *self, pthread_cond_t *condition, pthread_mutex_t *lock,
                 int64_t until) {
  int64_t next_check = clock_now() + CHECK_INTERVAL;
  struct timespec time = clock_timespec(MIN(MIN(until, self->deadline), next_check));
  pthread_cond_timedwait(condition, lock, &time);
}

void condition_init(pthread_cond_t *condition) {
  pthread_condattr_t monotonic;
  pthread_condattr_init(&monotonic);
  pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
  pthread_cond_init(condition, &monotonic);
  pthread_condattr_destroy(&monotonic);
}
