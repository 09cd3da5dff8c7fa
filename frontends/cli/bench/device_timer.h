/* The time that a request takes on a GPU, between two CUDA events on its stream. */
#pragma once

#include <xrt.h>

typedef struct device_timer device_timer;

/* `enqueue_us` is how long the host takes to enqueue a request. The timer lives in the pool. */
bool device_timer_create(double enqueue_us, device_timer **out_timer);
/* Runs one request and waits for it. */
bool device_timer_run(device_timer *timer, xrt_runner *runner, xrt_call call, uint64_t *out_ns);
