#include "emulator/libraries/nccl/communicator.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static const char handle_kind[] = "NCCL communicator";
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ncclComm_t open_communicators;

void nccl_lock(void) {
  pthread_mutex_lock(&lock);
}
void nccl_unlock(void) {
  pthread_mutex_unlock(&lock);
}

void turn_release(turn *place) {
  if (place && --place->references == 0) free(place);
}

void communicator_release(ncclComm_t comm) {
  if (--comm->references > 0) return;
  if (comm->parent) communicator_release(comm->parent);
  turn_release(comm->last_launch);
  turn_release(comm->last_capture);
  clique_close(&comm->shared);
  free(comm);
}

void communicator_fail(ncclComm_t comm, ncclResult_t error) {
  if (atomic_exchange(&comm->has_failed, true)) return;
  snprintf(comm->detail, sizeof comm->detail, "%s", emu_error_detail());
  comm->error = error;
}

static ncclResult_t allocate(int device, bool is_blocking, ncclComm_t *result) {
  ncclComm_t comm = calloc(1, sizeof *comm);
  REQUIRE(comm, ncclSystemError, "the host has no memory left for a communicator");
  comm->device = device;
  comm->is_blocking = is_blocking;
  comm->references = 1;
  comm->next = open_communicators;
  *result = open_communicators = comm;
  emu_count_handle(handle_kind, 1);
  return ncclSuccess;
}

void communicator_close(ncclComm_t comm) {
  ncclComm_t *link = &open_communicators;
  while (*link != comm) link = &(*link)->next;
  *link = comm->next;
  comm->is_closed = true;
  clique_withdraw_id(&comm->id);
  emu_count_handle(handle_kind, -1);
  communicator_release(comm);
}

ncclResult_t communicator_create(const ncclUniqueId *id, int rank_count, int rank, int device,
                                 bool is_blocking, ncclComm_t *result) {
  REQUIRE(rank_count >= 1 && rank >= 0 && rank < rank_count, ncclInvalidArgument,
          "there is no rank %d among %d ranks", rank, rank_count);
  REQUIRE(rank_count <= MAX_RANKS, ncclInvalidArgument, "the emulator joins at most %d ranks", MAX_RANKS);
  REQUIRE(device >= 0, ncclUnhandledCudaError, "a communicator needs a current CUDA context");
  clique shared;
  TRY(clique_join(id, rank_count, rank, device, &shared));
  if (allocate(device, is_blocking, result) != ncclSuccess) {
    clique_close(&shared);
    return ncclSystemError;
  }
  (*result)->shared = shared;
  (*result)->rank = rank;
  (*result)->id = *id;
  return ncclSuccess;
}

static split_offer *offer_of(ncclComm_t parent, int rank, uint64_t number) {
  return &parent->shared.memory->members[rank].offers[number % SPLIT_HISTORY];
}

ncclResult_t communicator_split(ncclComm_t parent, int color, int key, bool is_blocking, ncclComm_t *result) {
  REQUIRE(color >= NCCL_SPLIT_NOCOLOR, ncclInvalidArgument, "%d is not a color", color);
  uint64_t number = parent->split_count + 1;
  split_offer *offer = offer_of(parent, parent->rank, number);
  if (color != NCCL_SPLIT_NOCOLOR) {
    TRY(clique_reserve_region(&parent->shared, &offer->region));
    TRY(allocate(parent->device, is_blocking, result));
    parent->references++;
    (*result)->parent = parent;
    (*result)->parent_split = number;
  }
  offer->color = color;
  offer->key = key;
  offer->number = parent->split_count = number;
  return ncclSuccess;
}

/* Fills `order` with the parent's ranks of this color, by key and then by rank, and returns how many. */
static int order_split(ncclComm_t comm, int order[MAX_RANKS]) {
  ncclComm_t parent = comm->parent;
  uint64_t number = comm->parent_split;
  int count = 0;
  for (int rank = 0; rank < parent->shared.rank_count; rank++) {
    const split_offer *offer = offer_of(parent, rank, number);
    if (offer->color != offer_of(parent, parent->rank, number)->color) continue;
    int place = count++;
    for (; place > 0 && offer_of(parent, order[place - 1], number)->key > offer->key; place--)
      order[place] = order[place - 1];
    order[place] = rank;
  }
  return count;
}

static ncclResult_t finish_split(ncclComm_t comm) {
  ncclComm_t parent = comm->parent;
  for (int rank = 0; rank < parent->shared.rank_count; rank++) {
    uint64_t number = offer_of(parent, rank, comm->parent_split)->number;
    REQUIRE(number >= comm->parent_split, ncclInProgress, "rank %d has not called ncclCommSplit", rank);
    REQUIRE(number == comm->parent_split, ncclInternalError, "rank %d is over %d splits ahead", rank,
            SPLIT_HISTORY);
  }
  int order[MAX_RANKS] = {0}, count = order_split(comm, order);
  for (int rank = 0; rank < count; rank++) {
    comm->devices[rank] = parent->devices[order[rank]];
    if (order[rank] == parent->rank) comm->rank = rank;
  }
  uint64_t region = offer_of(parent, order[0], comm->parent_split)->region;
  TRY(clique_open_region(&parent->shared, region, count, &comm->shared));
  comm->parent = NULL;
  communicator_release(parent);
  return ncclSuccess;
}

/* Each process has devices of its own, as if it were another machine. */
static ncclResult_t finish_joining(ncclComm_t comm) {
  const clique_memory *memory = comm->shared.memory;
  for (int rank = 0; rank < comm->shared.rank_count; rank++) {
    const member *peer = &memory->members[rank];
    REQUIRE(peer->is_present || !memory->has_conflict, ncclInvalidUsage,
            "two ranks have the same number, or disagree on how many there are");
    REQUIRE(peer->is_present, ncclInProgress, "rank %d of %d has not joined the communicator", rank,
            comm->shared.rank_count);
    comm->devices[rank] = peer->device;
    for (int other = 0; other < rank; other++)
      REQUIRE(memory->members[other].process != peer->process || comm->devices[other] != peer->device,
              ncclInvalidUsage, "ranks %d and %d both use device %d", other, rank, peer->device);
  }
  clique_withdraw_id(&comm->id);
  return ncclSuccess;
}

static ncclResult_t poll_queue(ncclComm_t comm) {
  REQUIRE(comm->queued_count == 0, ncclInProgress, "an operation of rank %d has not ended", comm->rank);
  return ncclSuccess;
}

ncclResult_t communicator_poll(ncclComm_t comm) {
  if (comm->is_closed) {
    REQUIRE(comm->captured_count == 0, ncclInProgress,
            "a CUDA graph still holds operations of rank %d; destroy the graph before the communicator",
            comm->rank);
    return poll_queue(comm);
  }
  if (!comm->is_ready && !comm->has_failed) {
    ncclResult_t status = comm->parent ? finish_split(comm) : finish_joining(comm);
    if (status == ncclInProgress) return status;
    if (status != ncclSuccess) communicator_fail(comm, status);
    comm->is_ready = status == ncclSuccess;
  }
  ncclResult_t error = comm->error;
  REQUIRE(error == ncclSuccess, error, "%s", comm->detail);
  return comm->is_finalised ? poll_queue(comm) : ncclSuccess;
}

ncclResult_t communicator_check_handle(ncclComm_t comm) {
  ncclComm_t open = open_communicators;
  while (open && open != comm) open = open->next;
  REQUIRE(open, ncclInvalidArgument, "%p is not a communicator, or has been destroyed", (void *)comm);
  return ncclSuccess;
}

ncclResult_t communicator_check_ready(ncclComm_t comm) {
  TRY(communicator_check_handle(comm));
  ncclResult_t error = comm->error;
  REQUIRE(error == ncclSuccess, error, "%s", comm->detail);
  REQUIRE(
      comm->is_ready && !comm->deferred, ncclInvalidArgument,
      "the communicator is in use before ncclCommGetAsyncError has reported that its last call succeeded");
  return ncclSuccess;
}
