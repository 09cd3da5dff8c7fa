/* The values that depend only on weights and constants, and the steps that would compute them at load.
 *
 * Each value is an allocation of its own, which is written once. Equal computations give one value. */
#pragma once

#include "runtime/passes/fingerprint.h"
#include "runtime/passes/rewriter.h"

/* So small a value costs nothing worth counting. */
enum { XRT_SMALL_VALUE_BYTES = 4096 };

typedef struct {
  xrt_digest digest;
  double source_bytes; /* How much of the weights and constants went into it. */
  /* Large weights and constants fall into groups, which no value spans. This leads to a group's root; 0 for a
   * value that comes from none of them. */
  uint32_t group;
  uint32_t last_weight;         /* The highest allocation among the weights that it comes from. */
  const xrt_constant *constant; /* Its digest is made from this on first use. */
} xrt_load_value;

typedef struct {
  xrt_thunk *thunk;
  uint32_t last_weight;
  size_t number;
} xrt_load_step;

typedef struct {
  xrt_rewriter *rewriter;
  xrt_arena arena;
  xrt_load_value *values; /* By allocation. */
  size_t value_count;
  xrt_load_step *steps; /* Each comes after those that it needs. */
  size_t step_count;
  xrt_map by_digest;
  xrt_fingerprints fingerprints;
} xrt_load_values;

/* Follow with xrt_arena_free of its arena, whatever the status. */
xrt_status xrt_load_values_open(xrt_load_values *values, xrt_rewriter *rewriter);

/* A value made of the pieces in order. `reader` is the thunk that needs it. */
xrt_status xrt_load_values_join(xrt_load_values *values, const xrt_thunk *reader, const xrt_slice *pieces,
                                size_t count, xrt_slice *out_value);

/* Computes a pure thunk from values. `operands` has a value for each of its reads, and gets one for each
 * write. Operands that overlap a written one must be equal to it. */
xrt_status xrt_load_values_compute(xrt_load_values *values, const xrt_thunk *thunk, xrt_slice *operands);

uint32_t xrt_load_values_group_of(xrt_load_values *values, uint32_t allocation);

/* Gives the program a prologue that computes the values marked in `is_needed`, which it changes. */
xrt_status xrt_load_values_make_prologue(xrt_load_values *values, bool *is_needed);
