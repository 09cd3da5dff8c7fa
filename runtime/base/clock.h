/* Deadlines, on the monotonic clock. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
  int64_t nanoseconds; /* INT64_MAX for never. */
} xrt_deadline;

int64_t xrt_clock_nanoseconds(void);

/* A negative timeout never ends. */
xrt_deadline xrt_deadline_after(int64_t timeout_ms);

static inline bool xrt_deadline_has_passed(xrt_deadline deadline) {
  return xrt_clock_nanoseconds() >= deadline.nanoseconds;
}

/* Names a flag that rises when something which this thread may wait for has failed; or NULL. */
void xrt_set_cancellation_token(const atomic_bool *has_failed);
/* The deadline has passed, or that flag has risen. */
bool xrt_is_cancelled_or_expired(xrt_deadline deadline);

/* Paces a polling loop that began at `start`: it spins while the wait is short, and then sleeps a little. */
void xrt_clock_pause(int64_t start);
