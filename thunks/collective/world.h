/* One context's link to the other ranks: its communicators, and what it takes to give up on them.
 *
 * Contexts do not share communicators, as nothing orders their requests alike on every rank. All are
 * non-blocking, unlike XLA's. That costs a thread in NCCL for each group outside a graph, but a blocking call
 * can wait for a dead peer for ever, and NCCL forbids aborting it from another thread. */
#pragma once

#include "runtime/thunk/loader.h"
#include "runtime/thunk/run.h"
#include "thunks/collective/group_table.h"
#include "thunks/collective/nccl.h"
#include "thunks/collective/peers.h"

typedef struct {
  const xrt_group_table *table;
  const xrt_nccl *nccl;
  xrt_device *device;
  uint32_t rank, rank_count;
  ncclComm_t *communicators; /* By the number of a grouping. */
  size_t communicator_count;
  xrt_peers *peers; /* NULL unless the program has kernels on peer memory. */
  /* In pinned memory: one more than the number of the collective that the device began last. */
  volatile uint32_t *progress;
  uint64_t request; /* Of the collective that was enqueued last, and its stream. */
  uint32_t stream_index;
  CUstream proxy_stream; /* Stands in for CU_STREAM_PER_THREAD in calls of NCCL. */
  CUevent proxy_event;
  bool is_broken;
  char cause[401];
} xrt_world;

/* The context's one world, which is connected when all its thunks have been prepared. */
xrt_status xrt_world_prepare(xrt_preparer *preparer, const xrt_group_table *table, xrt_world **out_world);

/* Waits until NCCL has finished the calls made so far. Only then is their work on the stream. */
xrt_status xrt_world_wait_for_nccl(const xrt_world *world, xrt_deadline deadline, xrt_error *error);
/* Waits for the stream, unless a communicator fails first. */
xrt_status xrt_world_wait_for_stream(const xrt_world *world, CUstream stream, xrt_deadline deadline,
                                     xrt_error *error);

/* Marks the world as of no further use. The context's next wait, or its end, aborts it. */
void xrt_world_break(xrt_world *world, const xrt_error *cause);
/* Frees the communicators of a broken world, and lets what is stuck on the stream run out. */
void xrt_world_abort(xrt_world *world, CUstream stream);

/* These fail a wait whose deadline has passed, and a call on a world that is broken. */
xrt_status xrt_world_time_out(const xrt_world *world, xrt_error *error);
xrt_status xrt_world_refuse(const xrt_world *world, xrt_error *error);

/* In connect.c: meets the other ranks, checks that they run the same program, and makes the communicators. */
xrt_status xrt_world_connect(xrt_preparer *preparer, xrt_world *world);
