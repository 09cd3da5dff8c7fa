/* Removes the pure thunks whose results nothing reads, such as a loop's counter once its slices are
 * addresses. */
#include "runtime/passes/liveness.h"
#include "runtime/passes/rewriter.h"

/* A result that only feeds the same thunk in the next iteration is dead too. */
static bool is_dead(xrt_liveness *liveness, xrt_cursor at) {
  const xrt_thunk *thunk = liveness->ignored = at.sequence->thunks[at.next];
  for (const xrt_use *use = thunk->uses; use < thunk->uses + thunk->use_count; use++) {
    if (use->access == XRT_READ || use->is_workspace) continue;
    if (xrt_liveness_is_live(liveness, xrt_cursor_after(at), xrt_byte_set_of(use->slice))) return false;
  }
  return true;
}

static void mark_sequence(xrt_liveness *liveness, const xrt_sequence *sequence, const xrt_cursor *outer) {
  for (xrt_cursor at = {sequence, sequence->count, outer}; at.next-- > 0;) {
    xrt_thunk *thunk = sequence->thunks[at.next];
    for (size_t i = thunk->child_count; i-- > 0;) mark_sequence(liveness, &thunk->children[i], &at);
    if (thunk->traits & XRT_THUNK_PURE) thunk->is_removed = is_dead(liveness, at);
  }
}

void xrt_mark_dead(xrt_program *program) {
  xrt_liveness liveness = xrt_liveness_of(program);
  mark_sequence(&liveness, &program->root, NULL);
}

xrt_status xrt_remove_dead(xrt_rewriter *rewriter) {
  /* XLA leaves no dead work but what it cannot see through a loop. */
  if (!(rewriter->source->traits & XRT_THUNK_LOOP)) return XRT_OK;
  xrt_mark_dead(rewriter->program);
  size_t count = xrt_rewriter_sweep(rewriter, "removed, as nothing reads its result");
  if (count) xrt_rewriter_report(rewriter, "%zu thunk%s", count, count == 1 ? "" : "s");
  return XRT_OK;
}
