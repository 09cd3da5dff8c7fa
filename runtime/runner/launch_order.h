/* NCCL deadlocks if two GPUs get two communicators' work in different orders. So within the process, one
 * request with collectives at a time is enqueued on any GPU. */
#pragma once

#include <xrt.h>

/* A bit for each GPU. */
uint64_t xrt_gpu_set(xrt_device *const *devices, size_t count);

/* Gives up after a short wait, so that the caller can look at its deadline. */
bool xrt_launch_order_try_enter(uint64_t gpus);
void xrt_launch_order_leave(uint64_t gpus);
