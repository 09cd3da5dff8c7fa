/* Whether the bytes that a buffer holds at some point can be read afterwards. When in doubt, they can. */
#pragma once

#include "runtime/ir/program.h"
#include "runtime/passes/byte_set.h"

/* A point in a program: before thunk `next` of a sequence. */
typedef struct xrt_cursor {
  const xrt_sequence *sequence;
  size_t next;
  const struct xrt_cursor *outer; /* Before the thunk that holds the sequence; NULL in the root. */
} xrt_cursor;

static inline xrt_cursor xrt_cursor_after(xrt_cursor at) {
  at.next++;
  return at;
}

typedef struct {
  const xrt_program *program;
  /* How many more operands may be looked at. This keeps a pass linear in the size of any program. */
  uint64_t budget;
  const xrt_thunk *ignored;
} xrt_liveness;

xrt_liveness xrt_liveness_of(const xrt_program *program);

/* Takes some work from the budget. False if that is spent. */
static inline bool xrt_liveness_charge(xrt_liveness *liveness, uint64_t work) {
  liveness->budget -= XRT_MIN(liveness->budget, work);
  return liveness->budget > 0;
}

/* The same for a look at a thunk. */
static inline bool xrt_liveness_spend(xrt_liveness *liveness, const xrt_thunk *thunk) {
  return xrt_liveness_charge(liveness, 1 + thunk->use_count);
}

/* Whether the thunk may read any of the bytes. If not, those that it surely overwrites leave the set. */
bool xrt_liveness_reads(xrt_liveness *liveness, const xrt_thunk *thunk, xrt_byte_set *bytes);
/* The caller reads the outputs at the end. */
bool xrt_liveness_is_live(xrt_liveness *liveness, xrt_cursor at, xrt_byte_set bytes);
