/* Destroys or aborts communicators on a thread of its own. NCCL's calls for that wait, with no deadline,
 * until no graph holds the communicator, and the application may have captured one. */
#pragma once

#include "runtime/base/clock.h"
#include "thunks/collective/nccl.h"

typedef struct {
  pthread_t thread;
  bool is_running;
} xrt_teardown;

/* Takes the communicators that are not NULL out of the array. */
xrt_teardown xrt_teardown_start(xrt_device *device, const xrt_nccl *nccl, ncclResult_t (*end)(ncclComm_t),
                                ncclComm_t *communicators, size_t count);
/* Past the deadline, the thread is left to finish by itself. */
void xrt_teardown_wait(xrt_teardown teardown, xrt_deadline deadline);
