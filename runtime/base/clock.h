/* Deadlines, on the monotonic clock. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Cancelled once either flag is set. */
typedef struct {
  atomic_bool is_cancelled;
  const atomic_bool *parent; /* May be NULL. */
} xrt_cancellation;

static inline bool xrt_is_cancelled(const xrt_cancellation *cancellation) {
  return cancellation->is_cancelled || (cancellation->parent && *cancellation->parent);
}

typedef struct {
  int64_t nanoseconds;                  /* INT64_MAX for never. */
  const xrt_cancellation *cancellation; /* If set, cancelling it makes the deadline pass at once. */
} xrt_deadline;

int64_t xrt_clock_nanoseconds(void);

/* A negative timeout never ends. */
xrt_deadline xrt_deadline_after(int64_t timeout_ms);
xrt_deadline xrt_deadline_from(int64_t start, int64_t timeout_ms);

static inline bool xrt_deadline_has_passed(xrt_deadline deadline) {
  return (deadline.cancellation && xrt_is_cancelled(deadline.cancellation)) ||
         (deadline.nanoseconds != INT64_MAX && xrt_clock_nanoseconds() >= deadline.nanoseconds);
}

/* Waits for a signal, or for a short while. False once the deadline has passed. The condition variable must
 * have the default attributes. */
bool xrt_condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, xrt_deadline deadline);

/* Sets this thread's token: a flag that is set when something which it may wait for has failed; or NULL. */
void xrt_set_cancellation_token(const atomic_bool *has_failed);
/* The deadline has passed, or the thread's token is set. */
bool xrt_is_cancelled_or_expired(xrt_deadline deadline);

/* Paces a polling loop that began at `start`: it spins while the wait is short, and then sleeps a little. */
void xrt_clock_pause(int64_t start);
