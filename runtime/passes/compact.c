/* Closes the gaps that removed thunks have left in the temporaries. */
#include <stdlib.h>

#include "runtime/passes/rewriter.h"

typedef struct {
  xrt_use *use;
  bool is_pinned;
} reference;

typedef struct {
  const xrt_program *program;
  reference *references; /* NULL while they are only counted. */
  size_t count;
} listing;

static bool list_use(void *state, xrt_thunk *thunk, xrt_use *use) {
  listing *list = state;
  if (list->program->allocations[use->slice.allocation].kind != XRT_ALLOCATION_TEMPORARY) return true;
  if (list->references) list->references[list->count] = (reference){use, thunk->is_pinned};
  list->count++;
  return true;
}

static int compare_references(const void *left, const void *right) {
  const xrt_slice *a = &((const reference *)left)->use->slice, *b = &((const reference *)right)->use->slice;
  if (a->allocation != b->allocation) return a->allocation < b->allocation ? -1 : 1;
  return (a->offset > b->offset) - (a->offset < b->offset);
}

/* Takes the sorted operands of one allocation, and returns the bytes saved. Shifts keep every alignment. */
static uint64_t compact_allocation(xrt_allocation *allocation, const reference *references, size_t count) {
  size_t first_movable = count;
  while (first_movable && !references[first_movable - 1].is_pinned) first_movable--;
  uint64_t shift = 0, end = 0;
  for (size_t i = 0; i < count; i++) {
    xrt_slice *slice = &references[i].use->slice;
    if (i >= first_movable && slice->offset > end) {
      shift += (slice->offset - end) / XRT_FULL_ALIGNMENT * XRT_FULL_ALIGNMENT;
    }
    end = XRT_MAX(end, slice->offset + slice->size);
    slice->offset -= shift;
  }
  uint64_t saved = allocation->size - (end - shift);
  allocation->size -= saved;
  return saved;
}

xrt_status xrt_compact(xrt_rewriter *rewriter) {
  if (!rewriter->has_changed) return XRT_OK;
  xrt_program *program = rewriter->program;
  listing list = {program};
  xrt_visit_sequence_uses(&program->root, list_use, &list);
  list = (listing){program, calloc(list.count + 1, sizeof(reference))};
  if (!list.references) return xrt_fail_memory(rewriter->error);
  xrt_visit_sequence_uses(&program->root, list_use, &list);
  qsort(list.references, list.count, sizeof(reference), compare_references);
  uint64_t saved = 0;
  for (size_t first = 0, end = 0; first < list.count; first = end) {
    uint32_t index = list.references[first].use->slice.allocation;
    while (end < list.count && list.references[end].use->slice.allocation == index) end++;
    saved += compact_allocation(&program->allocations[index], list.references + first, end - first);
  }
  free(list.references);
  if (saved) xrt_rewriter_report(rewriter, "%llu bytes of temporaries", (unsigned long long)saved);
  return XRT_OK;
}
