/* The calling thread's group. A call outside ncclGroupStart and ncclGroupEnd is a group of its own. */
#ifndef XRT_EMULATOR_LIBRARIES_NCCL_GROUP_H
#define XRT_EMULATOR_LIBRARIES_NCCL_GROUP_H

#include "emulator/libraries/nccl/call.h"

/* These bracket a call that can be grouped, and hold the library's lock in between. `status` is the call's
 * own. At the outermost level group_leave launches the calls, waits for the communicators, and returns the
 * first error. */
void group_enter(void);
ncclResult_t group_leave(ncclResult_t status);

ncclResult_t group_add_call(const call *one);

/* The group's end waits until a communicator has been joined by all ranks or, if closed, has fallen idle. If
 * a blocking communicator cannot be made, it is closed and `*handle` set to NULL. */
ncclResult_t group_await(ncclComm_t comm, ncclComm_t *handle);

/* Launches or drops the calls that a non-blocking communicator has in progress. Needs the lock. */
void group_settle_deferred(ncclComm_t comm, bool launches);

#endif
