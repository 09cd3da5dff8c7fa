#include "thunks/collective/world.h"

#include <stdio.h>

#include "thunks/collective/teardown.h"

/* How long to wait for peers, and for NCCL and the device, once nothing more is needed of them. */
enum { FLUSH_MS = 2000, TEARDOWN_MS = 5000 };

static xrt_status check_communicators(const xrt_world *world, bool *out_is_busy, xrt_error *error) {
  *out_is_busy = false;
  for (size_t i = 0; i < world->communicator_count; i++) {
    ncclResult_t state = ncclSuccess;
    if (!world->communicators[i]) continue;
    XRT_TRY(XRT_NCCL(world->nccl, error, ncclCommGetAsyncError, world->communicators[i], &state));
    XRT_TRY(xrt_nccl_check(world->nccl, state, "NCCL", error));
    *out_is_busy |= state == ncclInProgress;
  }
  return XRT_OK;
}

xrt_status xrt_world_time_out(const xrt_world *world, xrt_error *error) {
  return xrt_fail(error, XRT_TIMEOUT, "timed out waiting for the other ranks: one of the %u is late or dead",
                  world->rank_count);
}

xrt_status xrt_world_wait_for_nccl(const xrt_world *world, xrt_deadline deadline, xrt_error *error) {
  for (int64_t start = 0;; xrt_clock_pause(start)) {
    bool is_busy = false;
    XRT_TRY(check_communicators(world, &is_busy, error));
    if (!is_busy) return XRT_OK;
    if (xrt_is_cancelled_or_expired(deadline)) return xrt_world_time_out(world, error);
    if (!start) start = xrt_clock_nanoseconds();
  }
}

xrt_status xrt_world_wait_for_stream(const xrt_world *world, CUstream stream, xrt_deadline deadline,
                                     xrt_error *error) {
  for (int64_t start = xrt_clock_nanoseconds();; xrt_clock_pause(start)) {
    bool is_busy = false;
    XRT_TRY(check_communicators(world, &is_busy, error));
    CUresult result = world->device->cuda.cuStreamQuery(stream);
    if (result != CUDA_ERROR_NOT_READY)
      return xrt_driver_check(&world->device->cuda, result, "cuStreamQuery", error);
    if (xrt_is_cancelled_or_expired(deadline)) return xrt_world_time_out(world, error);
  }
}

void xrt_world_break(xrt_world *world, const xrt_error *cause) {
  if (!world->is_broken) (void)snprintf(world->cause, sizeof world->cause, "%.400s", cause->message);
  world->is_broken = true;
  if (world->peers) xrt_peers_give_up(world->peers);
}

xrt_status xrt_world_refuse(const xrt_world *world, xrt_error *error) {
  return xrt_fail(error, XRT_ABORTED,
                  "the communicators are aborted; make the context anew on every rank. Earlier: %s",
                  world->cause);
}

static xrt_teardown start_teardown(xrt_world *world, ncclResult_t (*end)(ncclComm_t)) {
  return xrt_teardown_start(world->device, world->nccl, end, world->communicators, world->communicator_count);
}

void xrt_world_abort(xrt_world *world, CUstream stream) {
  xrt_deadline deadline = xrt_deadline_after(TEARDOWN_MS);
  xrt_teardown teardown = start_teardown(world, world->nccl->ncclCommAbort);
  /* Kernels on peer memory spin until their flags rise, and each may lower them for the next. */
  for (int64_t start = xrt_clock_nanoseconds(); !xrt_deadline_has_passed(deadline); xrt_clock_pause(start)) {
    if (world->device->cuda.cuStreamQuery(stream) != CUDA_ERROR_NOT_READY) break;
    if (world->peers) xrt_peers_raise_flags(world->peers);
  }
  xrt_teardown_wait(teardown, deadline);
}

/* What this rank sent last may still be on its way, so the communicators get a moment to flush. */
static void close_world(xrt_scope *scope, void *object) {
  (void)scope;
  xrt_world *world = object;
  const xrt_nccl *nccl = world->nccl;
  xrt_error error;
  bool is_flushed = !world->is_broken;
  for (size_t i = world->communicator_count; i-- > 0 && is_flushed;) {
    if (!world->communicators[i]) continue;
    is_flushed = XRT_NCCL(nccl, &error, ncclCommFinalize, world->communicators[i]) == XRT_OK;
  }
  is_flushed = is_flushed && xrt_world_wait_for_nccl(world, xrt_deadline_after(FLUSH_MS), &error) == XRT_OK;
  xrt_teardown teardown = start_teardown(world, is_flushed ? nccl->ncclCommDestroy : nccl->ncclCommAbort);
  xrt_teardown_wait(teardown, xrt_deadline_after(TEARDOWN_MS));
}

static xrt_status find_failure(const xrt_world *world, const xrt_run *run, xrt_wait_event event) {
  xrt_error *error = run->error;
  bool is_busy = false;
  XRT_TRY(check_communicators(world, &is_busy, error));
  if (event == XRT_WAIT_EXPIRED && xrt_run_is_cancelled(run))
    return xrt_fail(error, XRT_CANCELLED, "the request was cancelled");
  if (world->peers) XRT_TRY(xrt_peers_check(world->peers, error));
  if (event == XRT_WAIT_EXPIRED) return xrt_world_time_out(world, error);
  if (event != XRT_WAIT_ABANDONED) return XRT_OK;
  return xrt_fail(error, XRT_ABORTED,
                  "a request failed part of the way through, so the ranks are out of step");
}

static xrt_status explain(xrt_world *world, xrt_status status, xrt_error *error) {
  uint32_t begun = XRT_MAX(*world->progress, 1);
  if (begun <= world->table->thunk_count) xrt_thunk_blame(world->table->thunks[begun - 1], error);
  xrt_world_break(world, error);
  size_t length = strlen(error->message);
  (void)snprintf(error->message + length, sizeof error->message - length,
                 "; the communicators are aborted, so make the context anew on every rank");
  return status;
}

static xrt_status watch(xrt_run *run, void *object, xrt_wait_event event) {
  xrt_world *world = object;
  xrt_status status =
      world->is_broken ? xrt_world_refuse(world, run->error) : find_failure(world, run, event);
  if (status == XRT_OK) return XRT_OK;
  if (!world->is_broken) status = explain(world, status, run->error);
  /* NCCL's abort ends only when no graph holds its communicator. */
  xrt_run_drop_graphs(run);
  xrt_world_abort(world, run->stream);
  return status;
}

/* The communicators end before anything else is released, as freeing memory waits for a stuck kernel. */
static xrt_status finish_world(xrt_preparer *preparer, void *world) {
  XRT_TRY(xrt_world_connect(preparer, world));
  return xrt_scope_defer(preparer->scope, close_world, world, preparer->error);
}

static xrt_status create_world(xrt_scope *scope, void **out_object, xrt_error *error) {
  *out_object = XRT_NEW(&scope->arena, xrt_world, 1);
  return *out_object ? XRT_OK : xrt_fail_memory(error);
}

static xrt_status open_world(xrt_preparer *preparer, const xrt_group_table *table, xrt_world *world) {
  xrt_scope *scope = preparer->scope;
  const xrt_executable_options *options = preparer->executable_options;
  uint32_t partition_count = table->program->partition_count;
  *world = (xrt_world){.table = table,
                       .device = scope->device,
                       .rank = options->replica * partition_count + options->partition,
                       .rank_count = table->program->replica_count * partition_count,
                       .communicators = XRT_NEW(&scope->arena, ncclComm_t, table->grouping_count + 1),
                       .communicator_count = table->grouping_count + 1};
  if (!world->communicators) return xrt_fail_memory(preparer->error);
  XRT_TRY(xrt_nccl_load(scope->device, &world->nccl, preparer->error));
  CUdeviceptr progress = 0;
  XRT_TRY(xrt_scope_allocate(scope, XRT_MEMORY_PINNED_HOST, sizeof(uint32_t), &progress, preparer->error));
  world->progress = xrt_pointer(progress);
  *world->progress = 0;
  XRT_TRY(xrt_scope_stream(scope, &world->proxy_stream, preparer->error));
  XRT_TRY(xrt_scope_event(scope, CU_EVENT_DISABLE_TIMING, &world->proxy_event, preparer->error));
  if (table->peer_bytes) XRT_TRY(xrt_peers_create(preparer, table, &world->peers));
  XRT_TRY(xrt_prepare_watch(preparer, watch, world, true));
  /* Allocating while a peer is inside NCCL can deadlock, and a peer may start as soon as the ranks have met.
   */
  return xrt_prepare_last(preparer, finish_world, world);
}

xrt_status xrt_world_prepare(xrt_preparer *preparer, const xrt_group_table *table, xrt_world **out_world) {
  void *object = NULL;
  XRT_TRY(xrt_scope_share(preparer->scope, create_world, &object, preparer->error));
  *out_world = object;
  return (*out_world)->table ? XRT_OK : open_world(preparer, table, object);
}
