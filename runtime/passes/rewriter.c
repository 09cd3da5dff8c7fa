#include "runtime/passes/rewriter.h"

#include <stdarg.h>
#include <stdio.h>

void xrt_rewriter_report(xrt_rewriter *rewriter, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(rewriter->summary, sizeof rewriter->summary, format, arguments);
  va_end(arguments);
  rewriter->has_changed = true;
}

xrt_status xrt_rewriter_append(xrt_rewriter *rewriter, xrt_sequence *sequence, xrt_thunk *thunk) {
  xrt_thunk **added = thunk ? XRT_APPEND(&rewriter->program->arena, sequence->thunks, sequence->count) : NULL;
  if (!added) return xrt_fail_memory(rewriter->error);
  *added = thunk;
  return XRT_OK;
}

xrt_thunk *xrt_rewriter_clone(xrt_rewriter *rewriter, const xrt_thunk *thunk) {
  xrt_thunk *clone = XRT_NEW(&rewriter->program->arena, xrt_thunk, 1);
  xrt_use *uses = XRT_NEW(&rewriter->program->arena, xrt_use, thunk->use_count);
  if (!clone || !uses) return NULL;
  *clone = *thunk;
  clone->uses = uses;
  for (size_t i = 0; i < thunk->use_count; i++) uses[i] = thunk->uses[i];
  return clone;
}

static size_t sweep(xrt_rewriter *rewriter, xrt_sequence *sequence, const char *note) {
  size_t kept = 0, removed = 0;
  for (size_t i = 0; i < sequence->count; i++) {
    xrt_thunk *thunk = sequence->thunks[i];
    for (size_t j = 0; j < thunk->child_count; j++) removed += sweep(rewriter, &thunk->children[j], note);
    if (thunk->is_removed) {
      rewriter->notes[thunk->index] = note;
      removed++;
    } else {
      sequence->thunks[kept++] = thunk;
    }
  }
  sequence->count = kept;
  return removed;
}

size_t xrt_rewriter_sweep(xrt_rewriter *rewriter, const char *note) {
  return sweep(rewriter, &rewriter->program->root, note);
}

bool xrt_visit_uses(xrt_thunk *thunk, xrt_use_visitor *visit, void *state) {
  if (thunk->is_removed) return true;
  for (size_t i = 0; i < thunk->use_count; i++) {
    if (!visit(state, thunk, &thunk->uses[i])) return false;
  }
  for (size_t i = 0; i < thunk->child_count; i++) {
    if (!xrt_visit_sequence_uses(&thunk->children[i], visit, state)) return false;
  }
  return true;
}

bool xrt_visit_sequence_uses(const xrt_sequence *sequence, xrt_use_visitor *visit, void *state) {
  for (size_t i = 0; i < sequence->count; i++) {
    if (!xrt_visit_uses(sequence->thunks[i], visit, state)) return false;
  }
  return true;
}

bool xrt_copies_an_alias(const xrt_program *program, const xrt_thunk *thunk) {
  if (!(thunk->traits & XRT_THUNK_COPY)) return false;
  const xrt_allocation *source = &program->allocations[thunk->uses[0].slice.allocation];
  return source->kind == XRT_ALLOCATION_INPUT && program->tensors[source->tensor].alias >= 0;
}
