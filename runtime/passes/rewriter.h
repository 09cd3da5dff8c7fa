/* What the passes over a rewritten program share.
 *
 * While they run, the program has only leaves, loops and branches. Any other thunk with children counts as a
 * leaf that has all of their operands. A pass moves an operand by changing its slice, and removes a thunk by
 * marking it. */
#pragma once

#include "runtime/ir/program.h"

enum { XRT_SUMMARY_BYTES = 160 };

typedef struct {
  const xrt_program *source;
  xrt_program *program;
  xrt_error *error;
  xrt_rewriting rewriting;
  bool may_raise_alignment;
  bool has_changed;
  const char **notes;              /* By id: what became of a thunk that is gone. */
  char summary[XRT_SUMMARY_BYTES]; /* Of the current pass. */
} xrt_rewriter;

/* Says what the current pass has changed. */
void xrt_rewriter_report(xrt_rewriter *rewriter, const char *format, ...) XRT_PRINTF(2);
xrt_status xrt_rewriter_append(xrt_rewriter *rewriter, xrt_sequence *sequence, xrt_thunk *thunk);
/* A copy of the thunk with a table of operands of its own; NULL when out of memory. */
xrt_thunk *xrt_rewriter_clone(xrt_rewriter *rewriter, const xrt_thunk *thunk);
/* Drops the thunks that are marked as removed, and returns their number. */
size_t xrt_rewriter_sweep(xrt_rewriter *rewriter, const char *note);

/* Whether the thunk copies an input to the output that is its alias. If the input is donated, the two are one
 * buffer under two names, which no other thunk shows. */
bool xrt_copies_an_alias(const xrt_program *program, const xrt_thunk *thunk);

/* Calls `visit` for each operand of a thunk and of those in it, until it returns false. */
typedef bool xrt_use_visitor(void *state, xrt_thunk *thunk, xrt_use *use);
bool xrt_visit_uses(xrt_thunk *thunk, xrt_use_visitor *visit, void *state);
bool xrt_visit_sequence_uses(const xrt_sequence *sequence, xrt_use_visitor *visit, void *state);

/* The passes, in order. The first makes the program from the source. */
xrt_status xrt_unroll(xrt_rewriter *rewriter);
xrt_status xrt_share_counters(xrt_rewriter *rewriter);
xrt_status xrt_remove_dead(xrt_rewriter *rewriter);
xrt_status xrt_hoist(xrt_rewriter *rewriter);
xrt_status xrt_forward_copies(xrt_rewriter *rewriter);
xrt_status xrt_stage_in_steps(xrt_rewriter *rewriter);
xrt_status xrt_compact(xrt_rewriter *rewriter);

/* Marks the pure thunks whose results nothing reads. */
void xrt_mark_dead(xrt_program *program);

/* Checks what every pass must leave true of a program or its prologue. */
xrt_status xrt_verify(const xrt_program *program, bool is_prologue, xrt_error *error);

/* Makes the program and its prologue ready to plan and run. */
xrt_status xrt_seal(xrt_rewriter *rewriter);

/* The operations and bytes of one request, for a program as read or one that is being rewritten. */
void xrt_measure(const xrt_program *program, xrt_pass_info *out_info);
