/* One rank's communicator. */
#ifndef XRT_EMULATOR_LIBRARIES_NCCL_COMMUNICATOR_H
#define XRT_EMULATOR_LIBRARIES_NCCL_COMMUNICATOR_H

#include "emulator/libraries/nccl/clique.h"

enum { DETAIL_BYTES = 384 };

/* A launch's place in its communicator's order. */
typedef struct {
  _Atomic int references;
  _Atomic uint64_t completions; /* UINT64_MAX once it can never run again */
} turn;

struct ncclComm {
  clique shared;
  int rank, device, devices[MAX_RANKS];
  bool is_blocking;

  /* Under the library's lock. */
  bool is_ready, is_finalised, is_closed;
  ncclUniqueId id;
  ncclComm_t parent; /* while a split waits for the other ranks */
  uint64_t parent_split, split_count;
  struct call_list *deferred; /* a non-blocking communicator's group, launched when its state is polled */
  turn *last_launch, *last_capture;
  uint64_t capture_id, collectives_captured;
  ncclComm_t next;

  /* Shared with operations, which take no lock. */
  _Atomic int references, queued_count, captured_count;
  _Atomic bool is_aborted, is_busy, has_failed;
  _Atomic ncclResult_t error;
  char detail[DETAIL_BYTES];
};

/* One lock guards all communicators. Operations never take it, so it may be held across emu_submit. */
void nccl_lock(void);
void nccl_unlock(void);

/* The rest need the lock, unless they say otherwise. */

ncclResult_t communicator_create(const ncclUniqueId *id, int rank_count, int rank, int device,
                                 bool is_blocking, ncclComm_t *result);
ncclResult_t communicator_split(ncclComm_t parent, int color, int key, bool is_blocking, ncclComm_t *result);

/* Invalidates the handle. The memory stays until its last reference is released. */
void communicator_close(ncclComm_t comm);

ncclResult_t communicator_check_handle(ncclComm_t comm);

/* Also checks that the communicator has no error, and no call in progress. */
ncclResult_t communicator_check_ready(ncclComm_t comm);

/* ncclInProgress while the communicator waits for other ranks to join, or once finalised or closed for its
 * operations to end. Any status but success comes with a detail. */
ncclResult_t communicator_poll(ncclComm_t comm);

/* These need no lock. The first keeps this thread's error detail as the asynchronous error, unless there is
 * one. */
void communicator_fail(ncclComm_t comm, ncclResult_t error);
void communicator_release(ncclComm_t comm);
void turn_release(turn *place);

#endif
