#include "runtime/passes/liveness.h"

enum { BASE_BUDGET = 1 << 25, BUDGET_PER_USE = 32 };
enum { CONDITION, BODY };

static uint64_t count_uses(const xrt_sequence *sequence) {
  uint64_t count = 0;
  for (size_t i = 0; i < sequence->count; i++) {
    const xrt_thunk *thunk = sequence->thunks[i];
    count += 1 + thunk->use_count;
    for (size_t j = 0; j < thunk->child_count; j++) count += count_uses(&thunk->children[j]);
  }
  return count;
}

xrt_liveness xrt_liveness_of(const xrt_program *program) {
  return (xrt_liveness){program, BASE_BUDGET + BUDGET_PER_USE * count_uses(&program->root)};
}

static bool sequence_reads(xrt_liveness *liveness, const xrt_sequence *sequence, size_t first,
                           xrt_byte_set *bytes) {
  for (size_t i = first; i < sequence->count && bytes->count; i++) {
    if (xrt_liveness_reads(liveness, sequence->thunks[i], bytes)) return true;
  }
  return false;
}

static bool operands_read(const xrt_thunk *thunk, const xrt_byte_set *bytes) {
  for (const xrt_use *use = thunk->uses; use < thunk->uses + thunk->use_count; use++) {
    if (!use->is_overwritten && xrt_byte_set_overlaps(bytes, use->slice)) return true;
  }
  return false;
}

/* For children that may not run. */
static bool any_child_reads(xrt_liveness *liveness, const xrt_thunk *thunk, xrt_byte_set *bytes) {
  bool are_all_overwritten = true;
  for (size_t i = 0; i < thunk->child_count; i++) {
    xrt_byte_set rest = *bytes;
    if (sequence_reads(liveness, &thunk->children[i], 0, &rest)) return true;
    are_all_overwritten &= !rest.count;
  }
  if (are_all_overwritten && !(thunk->traits & XRT_THUNK_LOOP)) bytes->count = 0;
  return false;
}

/* Removes the windows that a counted loop overwrites, one in each iteration. */
static void remove_windows(xrt_liveness *liveness, const xrt_thunk *loop, const xrt_sequence *sequence,
                           xrt_byte_set *bytes) {
  const xrt_allocation *allocations = liveness->program->allocations;
  for (size_t i = 0; i < sequence->count; i++) {
    const xrt_thunk *thunk = sequence->thunks[i];
    if (thunk->traits & XRT_THUNK_CONTROL || !xrt_liveness_spend(liveness, thunk)) continue;
    for (size_t j = 0; j < thunk->child_count; j++)
      remove_windows(liveness, loop, &thunk->children[j], bytes);
    for (const xrt_use *use = thunk->uses; use < thunk->uses + thunk->use_count; use++) {
      const xrt_allocation *view = &allocations[use->decoded.allocation];
      if (!use->is_overwritten || view->loop != loop || view->whole.allocation != bytes->allocation) continue;
      for (uint64_t iteration = 0; iteration < loop->trip_count && xrt_liveness_spend(liveness, thunk);
           iteration++) {
        uint64_t offset = view->whole.offset + view->motion->offset_at(view->motion, iteration);
        xrt_byte_set_remove(bytes,
                            (xrt_slice){offset + use->decoded.offset, use->decoded.size, bytes->allocation});
      }
    }
  }
}

static bool loop_reads(xrt_liveness *liveness, const xrt_thunk *loop, xrt_byte_set *bytes) {
  if (loop->traits & XRT_THUNK_PREDICATED) {
    if (sequence_reads(liveness, &loop->children[CONDITION], 0, bytes) || operands_read(loop, bytes))
      return true;
    xrt_byte_set rest = *bytes;
    return sequence_reads(liveness, &loop->children[BODY], 0, &rest);
  }
  if (!loop->trip_count) return false;
  if (sequence_reads(liveness, &loop->children[BODY], 0, bytes)) return true;
  if (bytes->count && !loop->original) remove_windows(liveness, loop, &loop->children[BODY], bytes);
  return false;
}

bool xrt_liveness_reads(xrt_liveness *liveness, const xrt_thunk *thunk, xrt_byte_set *bytes) {
  if (!xrt_liveness_spend(liveness, thunk)) return true;
  if (thunk->is_removed || thunk == liveness->ignored) return false;
  if (thunk->traits & XRT_THUNK_LOOP) return loop_reads(liveness, thunk, bytes);
  /* A thunk with slices for its children reads a buffer itself only to stage a window for them. */
  bool only_stages = thunk->traits & XRT_THUNK_SLICING && thunk->child_count;
  if (!only_stages && operands_read(thunk, bytes)) return true;
  if (thunk->traits & XRT_THUNK_CONTROL) return any_child_reads(liveness, thunk, bytes);
  for (size_t i = 0; i < thunk->child_count; i++) {
    if (sequence_reads(liveness, &thunk->children[i], 0, bytes)) return true;
  }
  for (const xrt_use *use = thunk->uses; use < thunk->uses + thunk->use_count; use++) {
    if (use->is_overwritten && use->slice.size == use->decoded.size) xrt_byte_set_remove(bytes, use->slice);
  }
  return false;
}

bool xrt_liveness_is_live(xrt_liveness *liveness, xrt_cursor at, xrt_byte_set bytes) {
  for (;; at = xrt_cursor_after(*at.outer)) {
    if (sequence_reads(liveness, at.sequence, at.next, &bytes)) return true;
    if (!bytes.count) return false;
    if (!at.outer) return liveness->program->allocations[bytes.allocation].kind == XRT_ALLOCATION_OUTPUT;
    const xrt_thunk *parent = at.outer->sequence->thunks[at.outer->next];
    if (!(parent->traits & XRT_THUNK_LOOP)) continue;
    if (operands_read(parent, &bytes) || any_child_reads(liveness, parent, &bytes)) return true;
  }
}
