#include "emulator/ptx/machine/memory.h"

#include <inttypes.h>
#include <stdlib.h>

#include "emulator/ptx/syntax/module.h"

enum { MAX_LOGGED_ACCESSES = 1024 }; /* for each worker; after that, ranges only grow */

enum { MAX_SPECULATION = 4096 }; /* how far past a buffer ld.global.nc reads poison */

#define REPEAT_8(value) value, value, value, value, value, value, value, value

/* The addresses [begin, begin + size) lie at `host`. */
typedef struct {
  uint64_t begin, size;
  uint8_t *host;
} region;

static bool holds(ptx_extent extent, uint64_t address) {
  return address >= extent.begin && address < extent.end;
}

static ptx_site *site_of(const ptx_warp *warp) {
  return &warp->worker->sites[(uintptr_t)warp->current / sizeof *warp->current % SITE_COUNT];
}

/* Empty if no allocation holds the address. */
static ptx_extent find_extent(ptx_worker *worker, uint64_t address) {
  for (uint32_t i = 0; i < worker->extent_count && i < EXTENT_CACHE_SIZE; i++) {
    if (holds(worker->extents[i], address)) return worker->extents[i];
  }
  ptx_extent extent;
  if (!worker->launch->host.resolve(worker->launch->host.user, address, &extent)) return (ptx_extent){0};
  return worker->extents[worker->extent_count++ % EXTENT_CACHE_SIZE] = extent;
}

static ALWAYS_INLINE region global_region(const ptx_warp *warp, uint64_t address) {
  ptx_extent *extent = &site_of(warp)->extent;
  if (!holds(*extent, address)) *extent = find_extent(warp->worker, address);
  return (region){extent->begin, extent->end - extent->begin, (uint8_t *)(uintptr_t)extent->begin};
}

static region shared_region(const ptx_warp *warp, unsigned lane, uint64_t address, bool may_be_remote) {
  const ptx_worker *worker = warp->worker;
  const uint64_t selector = address >> CLUSTER_RANK_SHIFT;
  if (!selector || selector > worker->block_count || (!may_be_remote && selector - 1 != warp->block->rank)) {
    return (region){SHARED_BASE, worker->shared_bytes, warp->block->shared};
  }
  const ptx_block *block = &worker->blocks[selector - 1];
  if (!block->live_warps) {
    ptx_fault(warp, lane, PTX_ILLEGAL_ADDRESS, "access to the shared memory of block %u, which has exited",
              block->rank);
  }
  return (region){(selector << CLUSTER_RANK_SHIFT) + SHARED_BASE, worker->shared_bytes, block->shared};
}

static region region_of(const ptx_warp *warp, unsigned lane, uint64_t address, ptx_space space) {
  const ptx_worker *worker = warp->worker;
  if (space == SPACE_LOCAL)
    return (region){.begin = 0, .size = worker->program->usage.local_bytes, .host = local_memory(warp, lane)};
  if (space == SPACE_PARAM)
    return (region){.begin = 0,
                    .size = worker->kernel->info.parameter_bytes,
                    .host = (uint8_t *)worker->launch->parameters};
  if (space_has_window(space)) return shared_region(warp, lane, address, space == SPACE_CLUSTER);
  return global_region(warp, address);
}

static ALWAYS_INLINE void log_access(const ptx_warp *warp, uint64_t begin, uint64_t end,
                                     ptx_access_kind kind) {
  ptx_worker *worker = warp->worker;
  if (!worker->launch->host.report_accesses) return;
  ptx_site *site = site_of(warp);
  const bool before_wait = !warp->block->has_waited;
  if (site->access < worker->accesses.count) {
    ptx_access *last = &worker->accesses.items[site->access];
    if (begin <= last->end && end >= last->begin && last->kind == kind && last->before_wait == before_wait) {
      if (begin < last->begin) last->begin = begin;
      if (end > last->end) last->end = end;
      return;
    }
  }
  /* Each instruction's first access is kept even so, so that no buffer goes unreported. */
  if (worker->accesses.count >= MAX_LOGGED_ACCESSES && site->access) return;
  site->access = (uint32_t)worker->accesses.count;
  *PTX_PUSH(&worker->pool, worker->accesses) = (ptx_access){.begin = begin,
                                                            .end = end,
                                                            .kind = kind,
                                                            .before_wait = before_wait,
                                                            .is_invariant = warp->current->is_read_only};
}

static _Noreturn void refuse(const ptx_warp *warp, unsigned lane, uint64_t address, ptx_request request,
                             region within) {
  static const char *const spaces[] = {"generic", "global", "constant", "shared",
                                       "shared",  "local",  "parameter"};
  static const char *const kinds[] = {"read", "write", "access"};
  const char *space = spaces[request.space], *kind = kinds[request.kind];
  if (address & (request.alignment - 1)) {
    ptx_fault(warp, lane, PTX_MISALIGNED_ADDRESS,
              "%s of %u bytes at %s address %#" PRIx64 " is not aligned to %u", kind, request.size, space,
              address, request.alignment);
  }
  if (!within.size) {
    ptx_fault(warp, lane, PTX_ILLEGAL_ADDRESS,
              "%s of %u bytes at %s address %#" PRIx64 " is outside every allocation", kind, request.size,
              space, address);
  }
  ptx_fault(warp, lane, PTX_ILLEGAL_ADDRESS,
            "%s of %u bytes at %s address %#" PRIx64 " is outside the %" PRIu64 " bytes at %#" PRIx64, kind,
            request.size, space, address, within.size, within.begin);
}

/* XLA's kernels run over the end of a buffer in two ways, which a GPU forgives. They widen an access to the
 * aligned vector or word that holds it. And threads that have no work load before they find that out. */
static uint8_t *forgive(const ptx_warp *warp, uint64_t address, ptx_request request, region within) {
  static uint8_t poison[MAX_VECTOR_BYTES] = {REPEAT_8(POISON), REPEAT_8(POISON), REPEAT_8(POISON),
                                             REPEAT_8(POISON)};
  if (space_has_window(request.space) || request.size != request.alignment || address & (request.size - 1))
    return NULL;
  if (within.size &&
      (request.kind == PTX_ACCESS_READ || (request.kind == PTX_ACCESS_SYNCHRONIZING && request.size == 4))) {
    log_access(warp, address, within.begin + within.size, request.kind);
    return within.host + (address - within.begin);
  }
  const ptx_worker *worker = warp->worker;
  for (uint32_t i = 0; warp->current->is_read_only && i < worker->extent_count && i < EXTENT_CACHE_SIZE;
       i++) {
    const ptx_extent *extent = &worker->extents[i];
    const bool is_mapped = !extent->mapped_end || address < extent->mapped_end;
    if (is_mapped && address - extent->end < MAX_SPECULATION) return poison;
  }
  return NULL;
}

uint8_t *ptx_locate(ptx_warp *warp, unsigned lane, uint64_t address, ptx_request request) {
  if (request.space == SPACE_GENERIC) {
    request.space = space_of(address);
    if (space_has_window(request.space)) address = (uint32_t)address;
    if (request.space == SPACE_SHARED) request.space = SPACE_CLUSTER;
  }
  const region within = region_of(warp, lane, address, request.space);
  const uint64_t offset = address - within.begin;
  if (address & (request.alignment - 1) || offset > within.size || request.size > within.size - offset) {
    uint8_t *forgiven = forgive(warp, address, request, within);
    if (!forgiven) refuse(warp, lane, address, request, within);
    return forgiven;
  }
  if (request.kind != PTX_ACCESS_READ && (request.space == SPACE_PARAM || request.space == SPACE_CONST)) {
    ptx_fault(warp, lane, PTX_ILLEGAL_ADDRESS, "write to a kernel's parameter or to constant memory");
  }
  if (!space_has_window(request.space)) {
    log_access(warp, address, address + request.size, request.kind);
    warp->worker->polls_global_memory |= request.kind == PTX_ACCESS_SYNCHRONIZING;
  }
  return within.host + offset;
}

static void log_lanes(const ptx_warp *warp, uint8_t *const pointers[WARP_SIZE], uint32_t mask,
                      ptx_request request) {
  uint64_t begin = (uintptr_t)pointers[first_lane(mask)], end = begin;
  const bool is_full = warp->worker->accesses.count >= MAX_LOGGED_ACCESSES;
  FOR_EACH_LANE (lane, is_full ? mask & -mask : mask) {
    const uint64_t address = (uintptr_t)pointers[lane];
    if (address < begin || address > end) {
      log_access(warp, begin, end, request.kind);
      begin = end = address;
    }
    if (address + request.size > end) end = address + request.size;
  }
  log_access(warp, begin, end, request.kind);
}

/* Lanes outside `mask` get the address of its first lane, so that the checks can take all 32 at once. */
static ALWAYS_INLINE void gather_addresses(const ptx_warp *warp, ptx_addresses from, uint32_t mask,
                                           uint64_t *out) {
  const uint64_t *wide = lanes_64(warp, from.operand);
  const uint32_t *narrow = lanes_32(warp, from.operand);
  if (from.is_wide) {
    FOR_ALL_LANES(lane) out[lane] = wide[lane] + (uint64_t)from.offset;
  } else {
    FOR_ALL_LANES(lane) out[lane] = narrow[lane] + (uint32_t)from.offset;
  }
  if (mask == ALL_LANES) return;
  const uint64_t first = out[first_lane(mask)];
  FOR_ALL_LANES(lane) out[lane] = mask & ptx_lane_bits[lane] ? out[lane] : first;
}

HOT ptx_layout ptx_locate_lanes(ptx_warp *warp, ptx_addresses from, uint32_t mask, ptx_request request,
                                uint8_t *out_pointers[WARP_SIZE]) {
  _Alignas(64) uint64_t addresses[WARP_SIZE];
  gather_addresses(warp, from, mask, addresses);
  const uint64_t first = addresses[0];
  const bool is_global =
      request.space == SPACE_GENERIC ? space_of(first) == SPACE_GLOBAL : request.space == SPACE_GLOBAL;
  region within = {0};
  if (is_global) {
    within = global_region(warp, first);
  } else if (request.space == SPACE_SHARED) {
    within = (region){SHARED_BASE, warp->worker->shared_bytes, warp->block->shared};
  } else if (request.space == SPACE_LOCAL ||
             (request.space == SPACE_PARAM && request.kind == PTX_ACCESS_READ)) {
    within = region_of(warp, 0, first, request.space);
  }

  const uint64_t last_offset = within.size - request.size;
  uint64_t outside = last_offset, all = 0, gaps = 0, differences = 0, expected = first;
  FOR_ALL_LANES(lane) {
    const uint64_t offset = addresses[lane] - within.begin;
    outside |= offset | (last_offset - offset);
    all |= addresses[lane];
    gaps |= addresses[lane] ^ expected;
    differences |= addresses[lane] ^ first;
    expected += request.size;
    out_pointers[lane] = (uint8_t *)((uintptr_t)within.host + offset);
  }
  if (outside >> 63 || all & (request.alignment - 1)) {
    FOR_EACH_LANE (lane, mask) out_pointers[lane] = ptx_locate(warp, lane, addresses[lane], request);
    return LAYOUT_SCATTERED;
  }
  if (request.space == SPACE_LOCAL) {
    FOR_ALL_LANES(lane) out_pointers[lane] += (size_t)lane * warp->local_stride;
    return LAYOUT_SCATTERED;
  }
  if (is_global && (!gaps || !differences)) {
    log_access(warp, first, addresses[WARP_SIZE - 1] + request.size, request.kind);
  } else if (is_global && warp->worker->launch->host.report_accesses) {
    log_lanes(warp, out_pointers, mask, request);
  }
  warp->worker->polls_global_memory |= is_global && request.kind == PTX_ACCESS_SYNCHRONIZING;
  return mask != ALL_LANES ? LAYOUT_SCATTERED
         : !gaps           ? LAYOUT_CONSECUTIVE
         : !differences    ? LAYOUT_UNIFORM
                           : LAYOUT_SCATTERED;
}

ptx_block *ptx_block_holding(const ptx_worker *worker, const uint8_t *pointer) {
  for (ptx_block *block = worker->blocks; block < worker->blocks + worker->block_count; block++) {
    if ((uintptr_t)pointer - (uintptr_t)block->shared < worker->shared_bytes) return block;
  }
  return NULL;
}

static int access_class(const ptx_access *access) {
  return (int)access->kind * 4 + access->is_invariant * 2 + access->before_wait;
}

static int compare_accesses(const void *left, const void *right) {
  const ptx_access *a = left, *b = right;
  if (access_class(a) != access_class(b)) return access_class(a) - access_class(b);
  return (a->begin > b->begin) - (a->begin < b->begin);
}

size_t ptx_merge_accesses(ptx_access *accesses, size_t count) {
  if (!count) return 0;
  qsort(accesses, count, sizeof *accesses, compare_accesses);
  ptx_access *last = accesses;
  for (const ptx_access *next = accesses + 1; next < accesses + count; next++) {
    if (access_class(next) != access_class(last) || next->begin > last->end) {
      *++last = *next;
    } else if (next->end > last->end) {
      last->end = next->end;
    }
  }
  return (size_t)(last - accesses) + 1;
}
