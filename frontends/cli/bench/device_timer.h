/* The time that a request takes on a GPU, between two CUDA events on its stream. */
#pragma once

#include "frontends/cli/execution/buffer_set.h"

typedef struct device_timer device_timer;

/* For a session on a GPU. The timer lives in the pool. */
bool device_timer_create(const session *owner, device_timer **out_timer);
/* Runs one request and waits for it. */
bool device_timer_run(const device_timer *timer, const buffer_set *set, uint64_t *out_ns);
