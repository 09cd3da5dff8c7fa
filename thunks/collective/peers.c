#include "thunks/collective/peers.h"

#include <stdlib.h>
#include <sys/random.h>

enum { ALIGNMENT = 256 };

#define REMEDY                                                                                            \
  "XLA compiled small collectives into kernels that read the other GPUs' memory; to leave them to NCCL, " \
  "compile with the option xla_gpu_experimental_use_collective_kernels set to \"\""

typedef struct block {
  uint64_t key;
  xrt_device *device;
  CUdeviceptr base;
  atomic_bool is_ready, has_given_up;
  size_t holders; /* Guarded by the lock, as is the list. */
  struct block *next;
} block;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static block *blocks;

typedef struct share {
  const xrt_grouping *grouping;
  const xrt_peer_buffer *buffer;
  const struct share *next;
} share;

struct xrt_peers {
  block *own;
  block **ranks; /* NULL for those in other processes. */
  uint32_t rank, rank_count;
  const share *shares;
  CUstream stream; /* For raising flags while the request's stream is stuck. */
};

static block *hold(uint64_t key) {
  pthread_mutex_lock(&lock);
  block *found = blocks;
  while (found && found->key != key) found = found->next;
  if (found) found->holders++;
  pthread_mutex_unlock(&lock);
  return found;
}

static void let_go(block *held) {
  if (!held) return;
  pthread_mutex_lock(&lock);
  bool is_last = --held->holders == 0;
  block **link = &blocks;
  while (*link != held) link = &(*link)->next;
  if (is_last) *link = held->next;
  pthread_mutex_unlock(&lock);
  if (!is_last) return;
  xrt_guard guard;
  xrt_device_enter_to_release(held->device, &guard);
  xrt_device_free(held->device, XRT_MEMORY_DEVICE, held->base);
  xrt_device_leave(held->device, &guard);
  xrt_device_destroy(held->device);
  free(held);
}

static void release_peers(xrt_scope *scope, void *object) {
  (void)scope;
  const xrt_peers *peers = object;
  for (uint32_t rank = 0; rank < peers->rank_count; rank++) let_go(peers->ranks[rank]);
  let_go(peers->own);
}

static xrt_status create_block(xrt_device *device, block **out_block, xrt_error *error) {
  uint64_t key;
  if (getentropy(&key, sizeof key) != 0) return xrt_fail(error, XRT_UNAVAILABLE, "getentropy failed");
  block *made = *out_block = calloc(1, sizeof *made);
  if (!made) return xrt_fail_memory(error);
  xrt_retain(&device->references);
  pthread_mutex_lock(&lock);
  *made = (block){.key = key, .device = device, .holders = 1, .next = blocks};
  blocks = made;
  pthread_mutex_unlock(&lock);
  return XRT_OK;
}

xrt_status xrt_peers_create(xrt_preparer *preparer, const xrt_group_table *table, xrt_peers **out_peers) {
  xrt_scope *scope = preparer->scope;
  xrt_error *error = preparer->error;
  const xrt_executable_options *options = preparer->executable_options;
  XRT_THUNK_STATE(preparer, out_peers, xrt_peers, peers);
  peers->rank = options->replica * table->program->partition_count + options->partition;
  peers->rank_count = table->program->replica_count * table->program->partition_count;
  peers->ranks = XRT_NEW(&scope->arena, block *, peers->rank_count);
  if (!peers->ranks) return xrt_fail_memory(error);
  XRT_TRY(xrt_scope_defer(scope, release_peers, peers, error));
  XRT_TRY(xrt_scope_stream(scope, &peers->stream, error));
  XRT_TRY(create_block(scope->device, &peers->own, error));
  XRT_TRY(xrt_device_allocate(scope->device, XRT_MEMORY_DEVICE, table->peer_bytes, &peers->own->base, error));
  return XRT_CUDA(scope->cuda, error, cuMemsetD8Async, peers->own->base, 0, table->peer_bytes,
                  preparer->stream);
}

xrt_status xrt_peers_refuse(xrt_error *error, const char *need) {
  return xrt_fail(error, XRT_UNSUPPORTED, "%s: " REMEDY, need);
}

xrt_status xrt_peers_reserve(xrt_decoder *decoder, xrt_group_table *table, const xrt_grouping *grouping,
                             uint64_t size, xrt_peer_buffer *out_buffer) {
  if (size > XRT_MAX_BYTES || table->peer_bytes > XRT_MAX_BYTES) {
    return xrt_malformed(decoder, "it needs more peer memory than any GPU has");
  }
  out_buffer->offset = table->peer_bytes;
  out_buffer->size = xrt_align_up(size, ALIGNMENT);
  out_buffer->table_offset = out_buffer->offset + out_buffer->size;
  table->peer_bytes =
      out_buffer->table_offset + xrt_align_up(grouping->common_size * sizeof(uint64_t), ALIGNMENT);
  table->fingerprint = xrt_fingerprint(table->fingerprint, &size, sizeof size);
  return XRT_OK;
}

xrt_status xrt_peers_share(xrt_preparer *preparer, xrt_peers *peers, const xrt_grouping *grouping,
                           const xrt_peer_buffer *buffer) {
  share *added = XRT_NEW(&preparer->scope->arena, share, 1);
  if (!added) return xrt_fail_memory(preparer->error);
  *added = (share){grouping, buffer, peers->shares};
  peers->shares = added;
  return XRT_OK;
}

CUdeviceptr xrt_peers_base(const xrt_peers *peers) {
  return peers->own->base;
}

uint64_t xrt_peers_key(const xrt_peers *peers) {
  return peers->own->key;
}

void xrt_peers_set_key(xrt_peers *peers, uint32_t rank, uint64_t key) {
  peers->ranks[rank] = hold(key);
}

static xrt_status reach(const xrt_peers *peers, uint32_t rank, xrt_error *error) {
  if (!peers->ranks[rank]) {
    return xrt_fail(error, XRT_UNSUPPORTED, "rank %u is in another process, and " REMEDY, rank);
  }
  const xrt_device *own = peers->own->device, *other = peers->ranks[rank]->device;
  if (own->context == other->context) return XRT_OK;
  int can_access = 0;
  XRT_TRY(XRT_CUDA(&own->cuda, error, cuDeviceCanAccessPeer, &can_access, own->handle, other->handle));
  if (!can_access) {
    return xrt_fail(error, XRT_INCOMPATIBLE, "GPU %d has no peer access to GPU %d, and " REMEDY,
                    own->info.ordinal, other->info.ordinal);
  }
  CUresult result = own->cuda.cuCtxEnablePeerAccess(other->context, 0);
  if (result == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED) return XRT_OK;
  return xrt_driver_check(&own->cuda, result, "cuCtxEnablePeerAccess", error);
}

static xrt_status fill_table(xrt_preparer *preparer, const xrt_peers *peers, const share *shared) {
  xrt_group_rank own = xrt_grouping_rank(shared->grouping, peers->rank);
  CUdeviceptr *table = XRT_NEW(&preparer->scope->arena, CUdeviceptr, own.size);
  if (!table) return xrt_fail_memory(preparer->error);
  for (uint32_t rank = 0; rank < peers->rank_count; rank++) {
    xrt_group_rank group_rank = xrt_grouping_rank(shared->grouping, rank);
    if (group_rank.color != own.color) continue;
    XRT_TRY(reach(peers, rank, preparer->error));
    table[group_rank.position] = peers->ranks[rank]->base + shared->buffer->offset;
  }
  return XRT_CUDA(preparer->scope->cuda, preparer->error, cuMemcpyHtoDAsync,
                  peers->own->base + shared->buffer->table_offset, table, own.size * sizeof *table,
                  preparer->stream);
}

xrt_status xrt_peers_connect(xrt_preparer *preparer, xrt_peers *peers, xrt_deadline deadline) {
  for (const share *shared = peers->shares; shared; shared = shared->next) {
    XRT_TRY(fill_table(preparer, peers, shared));
  }
  XRT_TRY(XRT_CUDA(preparer->scope->cuda, preparer->error, cuStreamSynchronize, preparer->stream));
  peers->own->is_ready = true;
  int64_t start = xrt_clock_nanoseconds();
  for (uint32_t rank = 0; rank < peers->rank_count; rank++) {
    while (peers->ranks[rank] && !peers->ranks[rank]->is_ready) {
      XRT_TRY(xrt_peers_check(peers, preparer->error));
      if (xrt_is_cancelled_or_expired(deadline)) {
        return xrt_fail(preparer->error, XRT_TIMEOUT, "timed out waiting for rank %u", rank);
      }
      xrt_clock_pause(start);
    }
  }
  return XRT_OK;
}

void xrt_peers_give_up(xrt_peers *peers) {
  peers->own->has_given_up = true;
}

xrt_status xrt_peers_check(const xrt_peers *peers, xrt_error *error) {
  for (uint32_t rank = 0; rank < peers->rank_count; rank++) {
    if (!peers->ranks[rank] || !peers->ranks[rank]->has_given_up) continue;
    return xrt_fail(error, XRT_TIMEOUT, "rank %u has failed, or given up waiting for the others", rank);
  }
  return XRT_OK;
}

void xrt_peers_raise_flags(const xrt_peers *peers) {
  const xrt_driver *cuda = &peers->own->device->cuda;
  /* Until the block is ready no kernel waits on it, and it may still be being zeroed. */
  if (!peers->own->is_ready || cuda->cuStreamQuery(peers->stream) != CUDA_SUCCESS) return;
  for (const share *shared = peers->shares; shared; shared = shared->next) {
    const xrt_peer_buffer *buffer = shared->buffer;
    if (!buffer->holds_flags) continue;
    (void)cuda->cuMemsetD8Async(peers->own->base + buffer->offset, UINT8_MAX, buffer->size, peers->stream);
  }
}
