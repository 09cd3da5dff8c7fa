/* The arguments of the kernels in control.cu. Addresses are the device's. */
#pragma once

#include <stdint.h>

typedef struct {
  uint64_t condition;
  uint64_t counter;   /* A uint64: the number of the iteration about to run. */
  uint64_t predicate; /* A byte, or 0 for a counted loop. */
  uint64_t limit;     /* The trip count, or the most iterations allowed. */
  uint64_t overrun;   /* A uint32 in pinned memory, set if the limit stops a loop whose predicate holds. */
  uint64_t is_entry;
} xrt_loop_step;

typedef struct {
  uint64_t condition;
  uint64_t selector;
  uint32_t is_boolean;
  uint32_t branch_count;
} xrt_branch_choice;
