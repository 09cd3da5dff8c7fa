#include "thunks/collective/teardown.h"

#include <stdlib.h>

#include "runtime/base/thread.h"

typedef struct {
  xrt_device *device;
  const xrt_nccl *nccl;
  ncclResult_t (*end)(ncclComm_t);
  ncclComm_t *communicators;
  size_t count;
} job;

/* As a group, because ending one communicator can wait for a kernel of another. */
static void end_all(const job *given) {
  xrt_guard guard;
  xrt_device_enter_to_release(given->device, &guard);
  (void)given->nccl->ncclGroupStart();
  for (size_t i = given->count; i-- > 0;) {
    if (given->communicators[i]) (void)given->end(given->communicators[i]);
  }
  (void)given->nccl->ncclGroupEnd();
  xrt_device_leave(given->device, &guard);
}

static void *work(void *object) {
  job *own = object;
  end_all(own);
  xrt_device_destroy(own->device);
  free(own);
  return NULL;
}

static bool hand_over(const job *given, pthread_t *out_thread) {
  size_t size = given->count * sizeof *given->communicators;
  job *copy = malloc(sizeof *copy + size);
  if (!copy) return false;
  *copy = *given;
  copy->communicators = memcpy(copy + 1, given->communicators, size);
  xrt_retain(&given->device->references);
  if (xrt_thread_start(out_thread, work, copy, &(xrt_error){0}) == XRT_OK) return true;
  xrt_device_destroy(given->device);
  free(copy);
  return false;
}

xrt_teardown xrt_teardown_start(xrt_device *device, const xrt_nccl *nccl, ncclResult_t (*end)(ncclComm_t),
                                ncclComm_t *communicators, size_t count) {
  xrt_teardown teardown = {0};
  if (!communicators[0]) return teardown; /* The others are split from the first. */
  job given = {device, nccl, end, communicators, count};
  teardown.is_running = hand_over(&given, &teardown.thread);
  if (!teardown.is_running) end_all(&given);
  memset(communicators, 0, count * sizeof *communicators);
  return teardown;
}

void xrt_teardown_wait(xrt_teardown teardown, xrt_deadline deadline) {
  for (int64_t start = xrt_clock_nanoseconds(); teardown.is_running; xrt_clock_pause(start)) {
    if (pthread_tryjoin_np(teardown.thread, NULL) == 0) return;
    if (!xrt_deadline_has_passed(deadline)) continue;
    pthread_detach(teardown.thread);
    return;
  }
}
