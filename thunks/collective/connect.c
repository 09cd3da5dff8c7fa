/* Makes a context's communicators. Every rank takes the same steps in the same order. */
#include <stdlib.h>
#include <xrt.h>

#include "thunks/collective/world.h"

/* What each rank tells the others. */
typedef struct {
  uint64_t rank, mode, fingerprint;
  uint64_t peer_key;
} handshake;

typedef struct {
  xrt_preparer *preparer;
  xrt_world *world;
  xrt_error *error;
  xrt_deadline deadline;
  handshake *handshakes; /* Pinned. */
  CUdeviceptr device_handshakes;
} bootstrap;

static ncclConfig_t non_blocking(void) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  return config;
}

/* A non-blocking split stores its result when it is done, and reports a failure through the parent. */
static xrt_status split(const bootstrap *at, ncclComm_t parent, xrt_group_rank group_rank,
                        ncclComm_t *out_child) {
  xrt_world *world = at->world;
  ncclConfig_t config = non_blocking();
  XRT_TRY(XRT_NCCL(world->nccl, at->error, ncclCommSplit, parent, (int)group_rank.color,
                   (int)group_rank.position, out_child, &config));
  xrt_world family = *world;
  family.communicator_count = 2;
  for (int64_t start = xrt_clock_nanoseconds();; xrt_clock_pause(start)) {
    ncclComm_t child = __atomic_load_n(out_child, __ATOMIC_ACQUIRE);
    family.communicators = (ncclComm_t[]){parent, child};
    XRT_TRY(xrt_world_wait_for_nccl(&family, at->deadline, at->error));
    if (child) return XRT_OK;
    if (xrt_is_cancelled_or_expired(at->deadline)) return xrt_world_time_out(world, at->error);
  }
}

static xrt_status check_callers(const bootstrap *at, ncclComm_t theirs) {
  const xrt_world *world = at->world;
  int count = 0, ordinal = 0, own = world->device->info.ordinal;
  XRT_TRY(XRT_NCCL(world->nccl, at->error, ncclCommCount, theirs, &count));
  XRT_TRY(XRT_NCCL(world->nccl, at->error, ncclCommCuDevice, theirs, &ordinal));
  if (count == (int)world->rank_count && ordinal == own) return XRT_OK;
  return xrt_fail(at->error, XRT_INVALID_ARGUMENT,
                  "the communicator has %d ranks and is on GPU %d; the program has %u and is on GPU %d",
                  count, ordinal, world->rank_count, own);
}

static xrt_status split_callers(const bootstrap *at, ncclComm_t theirs) {
  XRT_TRY(check_callers(at, theirs));
  ncclComm_t *child = calloc(1, sizeof *child);
  if (!child) return xrt_fail_memory(at->error);
  xrt_status status = split(at, theirs, (xrt_group_rank){.position = at->world->rank}, child);
  at->world->communicators[0] = __atomic_load_n(child, __ATOMIC_ACQUIRE);
  /* Only aborting the caller's communicator stops a split that timed out, so NCCL keeps these 8 bytes. */
  if (status != XRT_TIMEOUT || at->world->communicators[0]) free(child);
  return status;
}

static xrt_status join_world(const bootstrap *at) {
  xrt_world *world = at->world;
  const xrt_context_options *options = at->preparer->options;
  if (options->communicator && options->unique_id) {
    return xrt_fail(at->error, XRT_INVALID_ARGUMENT, "set unique_id or communicator, not both");
  }
  if (options->communicator) return split_callers(at, options->communicator);
  ncclUniqueId id;
  if (options->unique_id) {
    memcpy(&id, options->unique_id, sizeof id);
  } else if (world->rank_count == 1) {
    XRT_TRY(XRT_NCCL(world->nccl, at->error, ncclGetUniqueId, &id));
  } else {
    return xrt_fail(at->error, XRT_INVALID_ARGUMENT,
                    "the program runs on %u devices; give them all to xrt_team_create, or set unique_id or "
                    "communicator in the context's options",
                    world->rank_count);
  }
  ncclConfig_t config = non_blocking();
  XRT_TRY(XRT_NCCL(world->nccl, at->error, ncclCommInitRankConfig, &world->communicators[0],
                   (int)world->rank_count, id, (int)world->rank, &config));
  return xrt_world_wait_for_nccl(world, at->deadline, at->error);
}

static handshake own_handshake(const bootstrap *at) {
  const xrt_world *world = at->world;
  const xrt_program_info *info = world->table->program;
  size_t sizes[] = {info->partition_count, info->thunk_count, info->input_bytes, info->output_bytes};
  uint64_t fingerprint = xrt_fingerprint(world->table->fingerprint, sizes, sizeof sizes);
  return (handshake){world->rank, at->preparer->executable_options->mode,
                     xrt_fingerprint(fingerprint, info->name, strlen(info->name)),
                     world->peers ? xrt_peers_key(world->peers) : 0};
}

static xrt_status exchange_handshakes(const bootstrap *at, const handshake *own) {
  xrt_world *world = at->world;
  CUstream stream = at->preparer->stream;
  size_t count = world->rank_count;
  CUdeviceptr sent = at->device_handshakes + world->rank * sizeof *own;
  /* Every slot starts as the expected handshake, so that an NCCL which only records calls can serve too. */
  for (size_t rank = 0; rank < count; rank++) {
    at->handshakes[rank] = *own;
    at->handshakes[rank].rank = rank;
  }
  XRT_TRY(XRT_CUDA(&world->device->cuda, at->error, cuMemcpyHtoDAsync, at->device_handshakes, at->handshakes,
                   count * sizeof *own, stream));
  XRT_TRY(XRT_NCCL(world->nccl, at->error, ncclAllGather, xrt_pointer(sent),
                   xrt_pointer(at->device_handshakes), sizeof *own, ncclUint8, world->communicators[0],
                   stream));
  XRT_TRY(xrt_world_wait_for_nccl(world, at->deadline, at->error));
  XRT_TRY(XRT_CUDA(&world->device->cuda, at->error, cuMemcpyDtoHAsync, at->handshakes, at->device_handshakes,
                   count * sizeof *own, stream));
  return xrt_world_wait_for_stream(world, stream, at->deadline, at->error);
}

/* Ranks that disagree would wait for each other for ever, or exchange the wrong bytes. */
static xrt_status compare_handshakes(const bootstrap *at, const handshake *own) {
  for (uint32_t rank = 0; rank < at->world->rank_count; rank++) {
    const handshake *other = &at->handshakes[rank];
    if (other->fingerprint != own->fingerprint) {
      return xrt_fail(at->error, XRT_INCOMPATIBLE,
                      "rank %u runs another program than rank %u; give every rank the same file", rank,
                      at->world->rank);
    }
    if (other->mode != own->mode) {
      return xrt_fail(at->error, XRT_INCOMPATIBLE,
                      "rank %u runs in another mode than rank %u; NCCL needs graphs on all ranks or on none",
                      rank, at->world->rank);
    }
    if (other->rank != rank) {
      return xrt_fail(at->error, XRT_INVALID_ARGUMENT,
                      "no device runs rank %u; give each its own replica and partition", rank);
    }
  }
  return XRT_OK;
}

static xrt_status run_bootstrap(bootstrap *at) {
  xrt_world *world = at->world;
  handshake own = own_handshake(at);
  size_t size = world->rank_count * sizeof own;
  CUdeviceptr pinned = 0;
  XRT_TRY(xrt_scope_allocate(at->preparer->scope, XRT_MEMORY_PINNED_HOST, size, &pinned, at->error));
  XRT_TRY(
      xrt_scope_allocate(at->preparer->scope, XRT_MEMORY_DEVICE, size, &at->device_handshakes, at->error));
  at->handshakes = xrt_pointer(pinned);
  XRT_TRY(join_world(at));
  XRT_TRY(exchange_handshakes(at, &own));
  XRT_TRY(compare_handshakes(at, &own));
  for (size_t i = 1; i < world->communicator_count; i++) {
    xrt_group_rank group_rank = xrt_grouping_rank(world->table->groupings[i - 1], world->rank);
    XRT_TRY(split(at, world->communicators[0], group_rank, &world->communicators[i]));
  }
  if (!world->peers) return XRT_OK;
  for (uint32_t rank = 0; rank < world->rank_count; rank++) {
    xrt_peers_set_key(world->peers, rank, at->handshakes[rank].peer_key);
  }
  return xrt_peers_connect(at->preparer, world->peers, at->deadline);
}

xrt_status xrt_world_connect(xrt_preparer *preparer, xrt_world *world) {
  int64_t timeout_ms = xrt_peer_timeout_ms(preparer->options);
  bootstrap at = {preparer, world, preparer->error, xrt_deadline_after(timeout_ms)};
  xrt_status status = run_bootstrap(&at);
  if (status == XRT_OK) return XRT_OK;
  xrt_world_break(world, at.error);
  xrt_world_abort(world, preparer->stream);
  const xrt_thunk *first = world->table->thunks[0];
  xrt_error_prefix(at.error, "connecting for %s (%s)", first->kind->name, first->annotation);
  return status;
}
