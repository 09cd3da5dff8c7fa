#include "runtime/plan/edges.h"

#include <stdlib.h>

/* Only this many units can overlap. A unit follows all that are from REACH to 2 * REACH - 1 places earlier,
 * and so all before those too. Planning is then linear, and a unit's ancestors fit in one word. */
enum { REACH = 32 };

/* Traits that order the thunks which have them, as if they all wrote one buffer. */
enum { EXCLUSIVE_TRAITS = XRT_THUNK_ORDERED | XRT_THUNK_WORKSPACE };

typedef struct {
  xrt_use *uses; /* By allocation, then offset. */
  size_t count;
  unsigned traits;
  uint64_t ancestors;
} footprint;

/* With no room in `into`, only counts. */
static void gather(const xrt_thunk *thunk, footprint *into) {
  if (into->uses && thunk->use_count) {
    memcpy(into->uses + into->count, thunk->uses, thunk->use_count * sizeof *thunk->uses);
  }
  into->count += thunk->use_count;
  into->traits |= thunk->traits;
  for (size_t i = 0; i < thunk->child_count; i++) {
    for (size_t j = 0; j < thunk->children[i].count; j++) gather(thunk->children[i].thunks[j], into);
  }
}

static int compare_uses(const void *left, const void *right) {
  const xrt_slice *a = &((const xrt_use *)left)->slice, *b = &((const xrt_use *)right)->slice;
  if (a->allocation != b->allocation) return a->allocation < b->allocation ? -1 : 1;
  return (a->offset > b->offset) - (a->offset < b->offset);
}

static bool measure(const xrt_thunk *thunk, xrt_arena *arena, footprint *out) {
  footprint counted = {0};
  gather(thunk, &counted);
  *out = (footprint){XRT_NEW(arena, xrt_use, counted.count)};
  if (!out->uses) return false;
  gather(thunk, out);
  /* A write to the bytes that idle threads read would be harmless, but a race all the same. */
  for (xrt_use *use = out->uses; use < out->uses + out->count; use++) {
    if (use->is_overread) use->slice.size += XRT_OVERREAD_MARGIN;
  }
  qsort(out->uses, out->count, sizeof *out->uses, compare_uses);
  return true;
}

/* Sweeps both lists in order, keeping how far each side's reads and writes have reached. */
static bool conflict(const footprint *a, const footprint *b) {
  if (a->traits & b->traits & EXCLUSIVE_TRAITS) return true;
  const footprint *sides[] = {a, b};
  size_t next[2] = {0};
  uint64_t ends[2][2] = {{0}};
  uint32_t allocation = 0;
  while (next[0] < a->count || next[1] < b->count) {
    bool side =
        next[0] == a->count || (next[1] < b->count && compare_uses(&b->uses[next[1]], &a->uses[next[0]]) < 0);
    const xrt_use *use = &sides[side]->uses[next[side]++];
    if (use->slice.allocation != allocation) memset(ends, 0, sizeof ends);
    allocation = use->slice.allocation;
    if (use->slice.offset < ends[!side][XRT_WRITE]) return true;
    if (use->access == XRT_WRITE && use->slice.offset < ends[!side][XRT_READ]) return true;
    ends[side][use->access] = XRT_MAX(ends[side][use->access], use->slice.offset + use->slice.size);
  }
  return false;
}

/* Nearest first, so that an edge which others imply is left out. */
static void add_edges(xrt_group *group, footprint *footprints, size_t at) {
  footprint *own = &footprints[at];
  for (size_t distance = 1; distance < 2 * REACH && distance <= at; distance++) {
    uint64_t bit = (uint64_t)1 << distance;
    const footprint *earlier = own - distance;
    if (own->ancestors & bit || (distance < REACH && !conflict(own, earlier))) continue;
    own->ancestors |= bit | earlier->ancestors << distance;
    group->units[at].follows |= bit;
    group->units[at - distance].is_last = false;
  }
}

static bool list_tensors(const xrt_program *program, const footprint *from, xrt_arena *arena,
                         xrt_unit *unit) {
  uint32_t *tensors = NULL;
  size_t count = 0;
  for (size_t i = 0; i < from->count; i++) {
    const xrt_allocation *allocation = &program->allocations[from->uses[i].slice.allocation];
    if (allocation->kind != XRT_ALLOCATION_INPUT && allocation->kind != XRT_ALLOCATION_OUTPUT) continue;
    if (count && tensors[count - 1] == allocation->tensor) continue;
    uint32_t *added = XRT_APPEND(arena, tensors, count);
    if (!added) return false;
    *added = allocation->tensor;
  }
  unit->tensors = tensors;
  unit->tensor_count = (uint32_t)count;
  return true;
}

static bool connect(const xrt_program *program, xrt_group *group, xrt_arena *arena, xrt_arena *scratch) {
  footprint *footprints = XRT_NEW(scratch, footprint, group->unit_count);
  if (!footprints) return false;
  for (size_t i = 0; i < group->unit_count; i++) {
    xrt_unit *unit = &group->units[i];
    if (!measure(unit->thunk, scratch, &footprints[i])) return false;
    if (!list_tensors(program, &footprints[i], arena, unit)) return false;
    unit->is_last = true;
    unit->is_per_launch = footprints[i].traits & XRT_THUNK_PER_LAUNCH;
    group->is_per_launch |= unit->is_per_launch;
    add_edges(group, footprints, i);
  }
  return true;
}

xrt_status xrt_group_connect(const xrt_program *program, xrt_group *group, xrt_arena *arena,
                             xrt_error *error) {
  xrt_arena scratch = {0};
  bool is_connected = connect(program, group, arena, &scratch);
  xrt_arena_free(&scratch);
  return is_connected ? XRT_OK : xrt_fail_memory(error);
}
