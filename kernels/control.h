/* The arguments of the kernels in control.cu. Addresses are the device's. */
#pragma once

#include <stdint.h>

#include "kernels/slice.h"

/* In pinned memory, one for each context. */
typedef struct {
  uint32_t stop;         /* The host sets it, to any value, to end every loop. */
  uint32_t stopped_loop; /* The device sets it to the `number` of the first loop that it cuts short. */
} xrt_loop_signals;

/* Added to stopped_loop if it was the limit that stopped the loop. */
#define XRT_LOOP_AT_LIMIT 0x80000000U

/* In device memory, one for each loop. */
typedef struct {
  uint64_t iteration;  /* The number of the one about to run. Other kernels read it. */
  uint64_t checked_at; /* When the loop last looked at the stop signal, in nanoseconds. */
  uint32_t arrivals;   /* The blocks of a staged step that have done their copies. */
} xrt_loop_state;

typedef struct {
  uint64_t condition;
  uint64_t state;     /* Its xrt_loop_state. */
  uint64_t predicate; /* A byte, or 0 for a counted loop. */
  uint64_t limit;     /* The trip count, or the most iterations allowed. */
  uint64_t signals;   /* The context's xrt_loop_signals. */
  uint32_t number;    /* One more than its thunk's index. */
  uint32_t is_entry;
  /* Where an induction variable is wanted, as it is before and after the iteration; or 0. */
  uint64_t before, after;
  uint64_t first, increment;
} xrt_loop_step;

/* As many as fit in the 4 KiB that any GPU allows for a kernel's arguments. */
enum { XRT_STAGED_STEP_COPIES = 32 };

/* The step of a counted loop, which first stores slices of the iteration that has ended, and then fetches
 * those of the next. Only a launch of one block keeps the two in that order. */
typedef struct {
  xrt_loop_step step;
  uint32_t store_count, copy_count;
  xrt_slice_copy copies[XRT_STAGED_STEP_COPIES]; /* The stores come first. */
} xrt_staged_step;

typedef struct {
  uint64_t condition;
  uint64_t selector;
  uint32_t is_boolean;
  uint32_t branch_count;
} xrt_branch_choice;
