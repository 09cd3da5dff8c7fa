#include "runtime/base/clock.h"

#include <sched.h>
#include <time.h>

enum { MILLISECOND = 1000000, SECOND = 1000 * MILLISECOND };

static _Thread_local const atomic_bool *token;

int64_t xrt_clock_nanoseconds(void) {
  struct timespec now;
  (void)clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * (int64_t)SECOND + now.tv_nsec;
}

xrt_deadline xrt_deadline_from(int64_t start, int64_t timeout_ms) {
  bool is_never = timeout_ms < 0 || timeout_ms > INT64_MAX / 2 / MILLISECOND;
  return (xrt_deadline){.nanoseconds = is_never ? INT64_MAX : start + timeout_ms * MILLISECOND};
}

xrt_deadline xrt_deadline_after(int64_t timeout_ms) {
  return xrt_deadline_from(timeout_ms < 0 ? 0 : xrt_clock_nanoseconds(), timeout_ms);
}

bool xrt_condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, xrt_deadline deadline) {
  if (xrt_deadline_has_passed(deadline)) return false;
  /* Cancelling only sets a flag, so that a signal handler can do it. */
  int64_t slice = deadline.cancellation ? 10 * MILLISECOND : SECOND;
  int64_t left = deadline.nanoseconds - xrt_clock_nanoseconds();
  struct timespec until;
  (void)clock_gettime(CLOCK_REALTIME, &until);
  int64_t end = until.tv_sec * (int64_t)SECOND + until.tv_nsec + (left < slice ? left : slice);
  until = (struct timespec){.tv_sec = end / SECOND, .tv_nsec = end % SECOND};
  (void)pthread_cond_timedwait(condition, lock, &until);
  return true;
}

void xrt_set_cancellation_token(const atomic_bool *has_failed) {
  token = has_failed;
}

bool xrt_is_cancelled_or_expired(xrt_deadline deadline) {
  return (token && *token) || xrt_deadline_has_passed(deadline);
}

void xrt_clock_pause(int64_t start) {
  int64_t waited = xrt_clock_nanoseconds() - start;
  if (waited < 5 * MILLISECOND) {
    (void)sched_yield();
    return;
  }
  /* A hundredth of the wait so far bounds the latency that sleeping adds. */
  struct timespec pause = {.tv_nsec = waited < 100 * MILLISECOND ? waited / 100 : MILLISECOND};
  (void)nanosleep(&pause, NULL);
}
