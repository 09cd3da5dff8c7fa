/* What ends a request early: its deadline, or a client that has left. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "serving/clock.h"
#include "serving/failure.h"

#define NO_DEADLINE INT64_MAX

typedef struct request_limits {
  int64_t deadline; /* On clock_now's clock. */
  /* Another thread sets it when nobody waits for the answer, or the server must stop. It wakes no one. */
  const atomic_bool *is_cancelled;
} request_limits;

/* Fails with FAILURE_CANCELLED or FAILURE_TIMEOUT once the request must end. */
bool limits_check(const request_limits *self, failure *why);

/* Waits on a condition from condition_init until it is signalled, `until` has come, or it is time to check
 * the limits again. */
void limits_wait(const request_limits *self, pthread_cond_t *condition, pthread_mutex_t *lock, int64_t until);

/* Initialises a condition whose timed waits use clock_now's clock. */
void condition_init(pthread_cond_t *condition);
