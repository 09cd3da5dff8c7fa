/* Removes copies by letting both ends share one buffer. Either the readers of the destination use the source,
 * or the writers of the source use the destination. */
#include "runtime/passes/liveness.h"
#include "runtime/passes/rewriter.h"

/* Removing one copy can free another. Real programs settle in two rounds. */
enum { MAX_ROUNDS = 4 };
/* A smaller copy is not worth asking more of the caller. */
enum { SMALLEST_COPY_TO_RAISE_ALIGNMENT = 1024 };

/* A trial of moving everything in `moved` to `home`, from the thunk `first` of a sequence to `last`. No value
 * in `moved` outlives that span. */
typedef struct {
  xrt_rewriter *rewriter;
  xrt_liveness *liveness;
  xrt_slice moved, home;
  size_t first, last;
  /* For each of the two, the bytes whose value the shared buffer does not hold at the moment. */
  xrt_byte_set stale_moved, stale_home;
  uint32_t alignment;             /* What the home's allocation needs. */
  bool writes_moved, writes_home; /* Of the current thunk. */
} merge;

/* The part of `slice` that lies in `from`, at the same place in `to`. */
static xrt_slice translate(xrt_slice slice, xrt_slice from, xrt_slice to) {
  uint64_t begin = XRT_MAX(slice.offset, from.offset);
  uint64_t end = XRT_MIN(slice.offset + slice.size, from.offset + from.size);
  return (xrt_slice){begin - from.offset + to.offset, end - begin, to.allocation, slice.type};
}

static bool note_write(void *state, xrt_thunk *thunk, xrt_use *use) {
  merge *m = state;
  xrt_liveness_charge(m->liveness, 1);
  if (use->access == XRT_WRITE && xrt_slices_overlap(use->slice, m->home)) {
    m->writes_home = true;
    xrt_byte_set_add(&m->stale_moved, translate(use->slice, m->home, m->moved));
  }
  if (!xrt_slices_overlap(use->slice, m->moved)) return true;
  xrt_slice target = translate(use->slice, m->moved, m->home);
  if (thunk->is_pinned || !xrt_slice_contains(m->moved, use->slice) || target.offset % use->alignment)
    return false;
  m->alignment = XRT_MAX(m->alignment, use->alignment);
  if (use->access == XRT_READ) return true;
  m->writes_moved = true;
  xrt_byte_set_add(&m->stale_home, target);
  xrt_allocation_kind kind = m->rewriter->program->allocations[m->home.allocation].kind;
  return kind == XRT_ALLOCATION_TEMPORARY || kind == XRT_ALLOCATION_OUTPUT;
}

static bool reads_nothing_stale(void *state, xrt_thunk *thunk, xrt_use *use) {
  const merge *m = state;
  return use->is_overwritten || !(xrt_byte_set_overlaps(&m->stale_moved, use->slice) ||
                                  xrt_byte_set_overlaps(&m->stale_home, use->slice));
}

static bool copies_between(const xrt_thunk *thunk, xrt_slice from, xrt_slice to) {
  return thunk->traits & XRT_THUNK_COPY && xrt_slice_contains(from, thunk->uses[0].slice) &&
         xrt_slices_equal(translate(thunk->uses[0].slice, from, to), thunk->uses[1].slice);
}

static bool is_made_redundant(const merge *m, const xrt_thunk *thunk) {
  return copies_between(thunk, m->moved, m->home) || copies_between(thunk, m->home, m->moved);
}

/* A thunk's writes count before its reads, as it may do them in any order. */
static bool simulate(merge *m, xrt_thunk *thunk) {
  if (thunk->is_removed) return true;
  m->writes_moved = m->writes_home = false;
  if (!is_made_redundant(m, thunk) && !xrt_visit_uses(thunk, note_write, m)) return false;
  if ((m->writes_moved && m->writes_home) || !xrt_visit_uses(thunk, reads_nothing_stale, m)) return false;
  for (const xrt_use *use = thunk->uses; use < thunk->uses + thunk->use_count; use++) {
    if (!use->is_overwritten) continue;
    xrt_byte_set_remove(&m->stale_moved, use->slice);
    xrt_byte_set_remove(&m->stale_home, use->slice);
  }
  return true;
}

static bool move_use(void *state, xrt_thunk *thunk, xrt_use *use) {
  const merge *m = state;
  if (xrt_slices_overlap(use->slice, m->moved)) use->slice = translate(use->slice, m->moved, m->home);
  return true;
}

/* XLA asks less of an output that has an alias than of other outputs, and of the temporaries that move there.
 */
static bool has_alignment(const merge *m) {
  const xrt_allocation *home = &m->rewriter->program->allocations[m->home.allocation];
  return m->alignment <= home->alignment ||
         (home->kind == XRT_ALLOCATION_OUTPUT && m->rewriter->may_raise_alignment &&
          m->home.size >= SMALLEST_COPY_TO_RAISE_ALIGNMENT);
}

/* Finds the last thunk that needs what `moved` holds after the copy. False if that lies beyond the sequence.
 */
static bool find_last(merge *m, xrt_cursor at) {
  xrt_byte_set needed = xrt_byte_set_of(m->moved);
  m->last = at.next++;
  for (; at.next < at.sequence->count && needed.count && m->liveness->budget; at.next++) {
    if (!xrt_liveness_reads(m->liveness, at.sequence->thunks[at.next], &needed)) continue;
    m->last = at.next;
    needed = xrt_byte_set_of(m->moved);
  }
  return !xrt_liveness_is_live(m->liveness, at, needed);
}

typedef struct {
  xrt_byte_set needed;
  const merge *merge;
} backward_scan;

static bool add_needed(void *state, xrt_thunk *thunk, xrt_use *use) {
  backward_scan *scan = state;
  xrt_liveness_charge(scan->merge->liveness, 1);
  if (use->is_overwritten || !xrt_slices_overlap(use->slice, scan->merge->moved)) return true;
  xrt_byte_set_add(&scan->needed, use->slice);
  return xrt_slice_contains(scan->merge->moved, use->slice);
}

/* Finds the first thunk that makes what `moved` holds at the copy. False if that lies before the sequence. */
static bool find_first(merge *m, xrt_cursor at) {
  backward_scan scan = {xrt_byte_set_of(m->moved), m};
  for (m->first = at.next; scan.needed.count;) {
    if (!m->first) return false;
    xrt_thunk *thunk = at.sequence->thunks[--m->first];
    if (!xrt_liveness_spend(m->liveness, thunk)) return false;
    for (size_t i = 0; i < thunk->use_count && !thunk->is_removed; i++) {
      if (thunk->uses[i].is_overwritten) xrt_byte_set_remove(&scan.needed, thunk->uses[i].slice);
    }
    if (!xrt_visit_uses(thunk, add_needed, &scan)) return false;
  }
  return true;
}

static bool try_merge(merge m, xrt_cursor at, bool moves_source) {
  m.first = at.next;
  if ((moves_source && !find_first(&m, at)) || !find_last(&m, at)) return false;
  m.stale_moved = xrt_byte_set_of(m.moved);
  m.stale_home = (xrt_byte_set){m.home.allocation};
  for (at.next = m.first; at.next <= m.last; at.next++) {
    if (!simulate(&m, at.sequence->thunks[at.next])) return false;
  }
  if (!has_alignment(&m) || xrt_liveness_is_live(m.liveness, at, m.stale_home)) return false;

  xrt_allocation *home = &m.rewriter->program->allocations[m.home.allocation];
  if (m.alignment > home->alignment) home->alignment = XRT_FULL_ALIGNMENT;
  for (size_t i = m.first; i <= m.last; i++) {
    xrt_thunk *thunk = at.sequence->thunks[i];
    thunk->is_removed |= is_made_redundant(&m, thunk);
    xrt_visit_uses(thunk, move_use, &m);
  }
  return true;
}

static bool forward(xrt_rewriter *rewriter, xrt_liveness *liveness, xrt_cursor at) {
  xrt_thunk *copy = at.sequence->thunks[at.next];
  const xrt_program *program = rewriter->program;
  xrt_slice from = copy->uses[0].slice, to = copy->uses[1].slice;
  if (!from.size || copy->is_pinned) return false;
  if (xrt_slices_overlap(from, to)) return copy->is_removed = xrt_slices_equal(from, to);
  if (program->allocations[from.allocation].memory != XRT_MEMORY_DEVICE ||
      program->allocations[to.allocation].memory != XRT_MEMORY_DEVICE)
    return false;
  return try_merge((merge){rewriter, liveness, .moved = to, .home = from}, at, false) ||
         try_merge((merge){rewriter, liveness, .moved = from, .home = to}, at, true);
}

static bool forward_sequence(xrt_rewriter *rewriter, xrt_liveness *liveness, const xrt_sequence *sequence,
                             const xrt_cursor *outer) {
  bool has_changed = false;
  for (xrt_cursor at = {sequence, 0, outer}; at.next < sequence->count && liveness->budget; at.next++) {
    const xrt_thunk *thunk = sequence->thunks[at.next];
    for (size_t i = 0; i < thunk->child_count; i++) {
      has_changed |= forward_sequence(rewriter, liveness, &thunk->children[i], &at);
    }
    if (thunk->traits & XRT_THUNK_COPY && !thunk->is_removed) has_changed |= forward(rewriter, liveness, at);
  }
  return has_changed;
}

xrt_status xrt_forward_copies(xrt_rewriter *rewriter) {
  xrt_liveness liveness = xrt_liveness_of(rewriter->program);
  for (int round = 0; round < MAX_ROUNDS; round++) {
    if (!forward_sequence(rewriter, &liveness, &rewriter->program->root, NULL)) break;
  }
  size_t count = xrt_rewriter_sweep(rewriter, "removed, as both ends share one buffer");
  if (count) xrt_rewriter_report(rewriter, "%zu cop%s", count, count == 1 ? "y" : "ies");
  return XRT_OK;
}
