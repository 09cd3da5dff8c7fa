/* The verifier. A failure is a fault in a pass, which must stop the load rather than give wrong results. */
#include "runtime/passes/rewriter.h"

typedef struct {
  const xrt_program *program;
  bool is_prologue;
  xrt_error *error;
} verifier;

/* xrt_thunk_locate finds an operand by what was decoded, so operands that overlapped there must move alike.
 */
static bool keeps_its_overlaps(const xrt_thunk *thunk, const xrt_use *use) {
  for (const xrt_use *other = thunk->uses; other < use && thunk->use_count <= XRT_MAX_ANALYZED_USES;
       other++) {
    if (xrt_slices_overlap(other->decoded, use->decoded) &&
        (other->slice.allocation != use->slice.allocation ||
         other->slice.offset - other->decoded.offset != use->slice.offset - use->decoded.offset)) {
      return false;
    }
  }
  return true;
}

static const char *fault_of(const verifier *v, const xrt_thunk *thunk, const xrt_use *use) {
  if (use->slice.allocation >= v->program->allocation_count) return "is in no allocation";
  const xrt_allocation *allocation = &v->program->allocations[use->slice.allocation];
  if (!use->slice.size) return NULL;
  if (allocation->kind == XRT_ALLOCATION_VIEW || allocation->kind == XRT_ALLOCATION_NULL)
    return "has no memory";
  if (v->is_prologue && allocation->kind != XRT_ALLOCATION_CONSTANT) return "exists only during a request";
  if (use->slice.size != use->decoded.size) return "has changed its size";
  if (!xrt_slice_contains((xrt_slice){0, allocation->size, use->slice.allocation}, use->slice)) {
    return "leaves its allocation";
  }
  if (xrt_program_alignment_of(v->program, use->slice) < use->alignment) return "has lost its alignment";
  bool is_read_only =
      allocation->kind == XRT_ALLOCATION_INPUT ||
      (allocation->kind == XRT_ALLOCATION_CONSTANT && !v->is_prologue && !allocation->is_written);
  if (use->access == XRT_WRITE && is_read_only) return "is written, but lies in an input or a constant";
  if (!keeps_its_overlaps(thunk, use)) return "has parted from one that it overlapped";
  if (use->is_overwritten && xrt_thunk_has_overlap(thunk, use, XRT_READ)) return "overwrites another";
  return NULL;
}

static bool verify_use(void *state, xrt_thunk *thunk, xrt_use *use) {
  const verifier *v = state;
  const char *fault = fault_of(v, thunk, use);
  if (!fault) return true;
  xrt_error_set(v->error, XRT_UNSUPPORTED,
                "operand %td %s; report this fault of xrt's, and meanwhile load with no rewriting",
                use - thunk->uses, fault);
  xrt_thunk_blame(thunk, v->error);
  return false;
}

xrt_status xrt_verify(const xrt_program *program, bool is_prologue, xrt_error *error) {
  bool holds = xrt_visit_sequence_uses(&program->root, verify_use, &(verifier){program, is_prologue, error});
  return holds ? XRT_OK : XRT_UNSUPPORTED;
}
