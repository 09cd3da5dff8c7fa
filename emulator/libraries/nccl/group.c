#include "emulator/libraries/nccl/group.h"

#include <stdlib.h>
#include <time.h>

#include "emulator/libraries/nccl/launch.h"

enum { POLL_NANOSECONDS = 200000 };

typedef struct {
  ncclComm_t comm, *handle;
} awaited;

static _Thread_local struct {
  int depth;
  ncclResult_t error;
  call_list list;
  awaited *awaited;
  size_t awaited_count;
} group;

ncclResult_t group_add_call(const call *one) {
  TRY(communicator_check_ready(one->comm));
  TRY(call_check(one));
  REQUIRE(!group.list.count || group.list.calls[0].comm->is_blocking == one->comm->is_blocking,
          ncclInvalidArgument, "a group cannot mix blocking and non-blocking communicators");
  call *calls = reallocarray(group.list.calls, group.list.count + 1, sizeof *calls);
  REQUIRE(calls, ncclSystemError, "the host has no memory left for a group");
  group.list.calls = calls;
  calls[group.list.count] = *one;
  calls[group.list.count++].is_grouped = group.depth > 1;
  one->comm->references++;
  return ncclSuccess;
}

ncclResult_t group_await(ncclComm_t comm, ncclComm_t *handle) {
  awaited *entries = reallocarray(group.awaited, group.awaited_count + 1, sizeof *entries);
  REQUIRE(entries, ncclSystemError, "the host has no memory left for a group");
  group.awaited = entries;
  entries[group.awaited_count++] = (awaited){comm, handle};
  comm->references++;
  return ncclSuccess;
}

static void release_calls(call_list *list) {
  for (size_t i = 0; i < list->count; i++) communicator_release(list->calls[i].comm);
  free(list->calls);
  *list = (call_list){0};
}

void group_settle_deferred(ncclComm_t comm, bool launches) {
  call_list *list = comm->deferred;
  if (!list) return;
  ncclResult_t status = launches ? launch_calls(list) : ncclInvalidUsage;
  if (!launches) emu_fail(status, "another communicator of the same group was aborted");
  for (size_t i = 0; i < list->count; i++) {
    list->calls[i].comm->deferred = NULL;
    if (status != ncclSuccess) communicator_fail(list->calls[i].comm, status);
  }
  release_calls(list);
  free(list);
}

/* NCCL promises nothing about a non-blocking call until its state has been polled, so nothing happens sooner.
 */
static ncclResult_t start_calls(void) {
  if (group.list.count == 0) return ncclSuccess;
  for (size_t i = 0; i < group.list.count; i++) TRY(communicator_check_ready(group.list.calls[i].comm));
  if (group.list.calls[0].comm->is_blocking) return launch_calls(&group.list);
  call_list *deferred = malloc(sizeof *deferred);
  REQUIRE(deferred, ncclSystemError, "the host has no memory left for a group");
  *deferred = group.list;
  group.list = (call_list){0};
  for (size_t i = 0; i < deferred->count; i++) deferred->calls[i].comm->deferred = deferred;
  return ncclInProgress;
}

static double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Where NCCL would wait for ever, this gives up after the emulator's timeout. */
static ncclResult_t wait_for(ncclComm_t comm) {
  double limit = emu_timeout_seconds(), start = seconds_now();
  ncclResult_t status;
  while ((status = communicator_poll(comm)) == ncclInProgress) {
    REQUIRE(seconds_now() - start < limit, ncclSystemError, "deadlock: after %g s, %s", limit,
            emu_error_detail());
    nccl_unlock();
    nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
    nccl_lock();
  }
  return status;
}

static ncclResult_t await_one(const awaited *entry, ncclResult_t earlier) {
  ncclComm_t comm = entry->comm;
  if (!entry->handle) return wait_for(comm);
  if (!comm->is_blocking) return ncclInProgress;
  ncclResult_t status = earlier == ncclSuccess || earlier == ncclInProgress ? wait_for(comm) : earlier;
  REQUIRE(!comm->is_closed, ncclInvalidUsage, "the communicator was aborted before all ranks had joined");
  if (status == ncclSuccess) return status;
  *entry->handle = NULL;
  communicator_close(comm);
  return status;
}

static ncclResult_t end_group(void) {
  ncclResult_t status = group.error;
  if (status == ncclSuccess && group.list.count && group.awaited_count)
    status = emu_fail(ncclInvalidUsage, "a group cannot both communicate and make or destroy communicators");
  if (status == ncclSuccess) status = start_calls();
  release_calls(&group.list);
  for (size_t i = 0; i < group.awaited_count; i++) {
    ncclResult_t outcome = await_one(&group.awaited[i], status);
    if (status == ncclSuccess || (status == ncclInProgress && outcome != ncclSuccess)) status = outcome;
    communicator_release(group.awaited[i].comm);
  }
  free(group.awaited);
  group.awaited = NULL;
  group.awaited_count = 0;
  group.error = ncclSuccess;
  return status;
}

void group_enter(void) {
  nccl_lock();
  group.depth++;
}

ncclResult_t group_leave(ncclResult_t status) {
  if (group.error == ncclSuccess) group.error = status;
  if (--group.depth == 0) status = end_group();
  nccl_unlock();
  return status;
}

/* nccl.h declares these two without prototypes. */
ncclResult_t ncclGroupStart(void); /* NOLINT(readability-redundant-declaration) */
ncclResult_t ncclGroupEnd(void);   /* NOLINT(readability-redundant-declaration) */

EMU_EXPORT ncclResult_t ncclGroupStart(void) {
  EMU_ENTER(ncclInternalError);
  group.depth++;
  return ncclSuccess;
}

static ncclResult_t injected_failure(void) {
  static emu_call_site call_site = {"ncclGroupEnd"};
  return emu_enter(&call_site) ? ncclSuccess : ncclInternalError;
}

/* Even a call that a test makes fail closes the group. */
EMU_EXPORT ncclResult_t ncclGroupEnd(void) {
  ncclResult_t status = injected_failure();
  REQUIRE(group.depth > 0, ncclInvalidUsage, "ncclGroupEnd has no ncclGroupStart");
  nccl_lock();
  return group_leave(status);
}
