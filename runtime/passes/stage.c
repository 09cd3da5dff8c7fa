/* In a loop that stays a loop, thunks work on copies of their moving slices, which XLA does not need. This
 * gives those copies to the kernel that ends each iteration: it stores the slices that the iteration wrote,
 * and then fetches those of the next. */
#include "runtime/passes/liveness.h"
#include "runtime/passes/rewriter.h"

enum { BODY = 1 };

typedef struct {
  xrt_staged_slice *staging;
  xrt_slice whole;
} moved_copy;

typedef struct {
  moved_copy copies[XRT_MAX_STEP_COPIES];
  size_t count;
  uint64_t bytes;
} copy_list;

typedef struct {
  xrt_rewriter *rewriter;
  xrt_liveness work; /* Only for its budget. */
  size_t copy_count;
} stager;

typedef struct {
  stager *stager;
  xrt_slice whole;
  bool allows_reads;
} search;

static bool leaves_alone(void *state, xrt_thunk *thunk, xrt_use *use) {
  const search *wanted = state;
  bool is_allowed = wanted->allows_reads && use->access == XRT_READ && !thunk->is_pinned;
  return xrt_liveness_charge(&wanted->stager->work, 1) &&
         (is_allowed || !xrt_slices_overlap(use->slice, wanted->whole));
}

static bool is_stored_twice(const xrt_thunk *thunk, const xrt_staged_slice *staging) {
  xrt_slice whole = xrt_thunk_locate(thunk, staging->whole);
  for (const xrt_staged_slice *other = thunk->stagings; other < thunk->stagings + thunk->staging_count;
       other++) {
    if (other != staging && other->store && xrt_slices_overlap(xrt_thunk_locate(thunk, other->whole), whole))
      return true;
  }
  return false;
}

static bool add_copy(copy_list *list, xrt_staged_slice *staging, xrt_slice whole) {
  if (list->count == XRT_MAX_STEP_COPIES) return false;
  list->copies[list->count++] = (moved_copy){staging, whole};
  list->bytes += staging->view.size;
  return true;
}

/* A fetch may pass the thunks before its own unless they write its buffer, and a store those after its own
 * unless they use its buffer at all. */
static void find_movable(stager *s, const xrt_sequence *body, size_t place, copy_list *fetches,
                         copy_list *stores) {
  const xrt_thunk *thunk = body->thunks[place];
  if (thunk->use_count > XRT_MAX_ANALYZED_USES) return;
  const xrt_sequence before = {body->thunks, place},
                     after = {body->thunks + place + 1, body->count - place - 1};
  for (xrt_staged_slice *each = thunk->stagings; each < thunk->stagings + thunk->staging_count; each++) {
    xrt_slice whole = xrt_thunk_locate(thunk, each->whole);
    if (each->fetch && xrt_visit_sequence_uses(&before, leaves_alone, &(search){s, whole, true}) &&
        add_copy(fetches, each, whole)) {
      each->fetch = XRT_COPY_IN_STEP;
    }
    if (each->store && !is_stored_twice(thunk, each) &&
        xrt_visit_sequence_uses(&after, leaves_alone, &(search){s, whole, false}) &&
        add_copy(stores, each, whole)) {
      each->store = XRT_COPY_IN_STEP;
    }
  }
}

static bool follows_a_store(const moved_copy *fetch, const copy_list *stores) {
  for (size_t i = 0; i < stores->count; i++) {
    if (xrt_slices_overlap(stores->copies[i].whole, fetch->whole)) return true;
  }
  return false;
}

static void stage_loop(stager *s, const xrt_sequence *body) {
  copy_list fetches = {0}, stores = {0};
  for (size_t i = 0; i < body->count; i++) find_movable(s, body, i, &fetches, &stores);
  s->copy_count += fetches.count + stores.count;
  if (fetches.bytes + stores.bytes <= XRT_ORDERED_STEP_BYTES) return;
  for (const moved_copy *each = fetches.copies; each < fetches.copies + fetches.count; each++) {
    if (!follows_a_store(each, &stores)) continue;
    each->staging->fetch = XRT_COPY_BESIDE_THUNK;
    s->copy_count--;
  }
}

/* Whether the first thunk that is given the view writes all of it, and reads none. A kernel that also reads
 * the view's buffer, through another view, may be updating a part in place. */
static bool is_overwritten(const xrt_thunk *slicing, xrt_slice view) {
  const xrt_thunk *first =
      slicing->child_count && slicing->children->count ? slicing->children->thunks[0] : NULL;
  if (!first || !(first->traits & XRT_THUNK_PURE)) return false;
  bool is_filled = false;
  for (const xrt_use *use = first->uses; use < first->uses + first->use_count; use++) {
    if (use->decoded.allocation != view.allocation) continue;
    if (use->access == XRT_READ || use->is_workspace) return false;
    is_filled |=
        xrt_slices_equal(use->decoded, view) && (use->is_overwritten || !(first->traits & XRT_THUNK_KERNEL));
  }
  return is_filled;
}

/* The table is the original's until now. */
static xrt_status drop_needless_fetches(stager *s, xrt_thunk *thunk) {
  xrt_staged_slice *own = XRT_NEW(&s->rewriter->program->arena, xrt_staged_slice, thunk->staging_count);
  if (!own) return xrt_fail_memory(s->rewriter->error);
  thunk->stagings = memcpy(own, thunk->stagings, thunk->staging_count * sizeof *own);
  for (xrt_staged_slice *each = own; each < own + thunk->staging_count; each++) {
    if (!each->store || !is_overwritten(thunk->original, each->view)) continue;
    each->fetch = XRT_NO_COPY;
    s->copy_count++;
  }
  return XRT_OK;
}

static xrt_status visit_sequence(stager *s, const xrt_sequence *sequence) {
  for (size_t i = 0; i < sequence->count; i++) {
    xrt_thunk *thunk = sequence->thunks[i];
    if (thunk->staging_count) XRT_TRY(drop_needless_fetches(s, thunk));
    for (size_t j = 0; j < thunk->child_count; j++) XRT_TRY(visit_sequence(s, &thunk->children[j]));
    if (xrt_thunk_is_counted_loop(thunk)) stage_loop(s, &thunk->children[BODY]);
  }
  return XRT_OK;
}

xrt_status xrt_stage_in_steps(xrt_rewriter *rewriter) {
  if (!(rewriter->source->traits & XRT_THUNK_LOOP)) return XRT_OK;
  stager s = {rewriter, xrt_liveness_of(rewriter->program)};
  XRT_TRY(visit_sequence(&s, &rewriter->program->root));
  if (s.copy_count) xrt_rewriter_report(rewriter, "%zu cop%s", s.copy_count, s.copy_count == 1 ? "y" : "ies");
  return XRT_OK;
}
