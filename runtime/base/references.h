/* Reference counts, by which an object keeps alive those that it was made from. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

/* Counts the holders beyond the creator, so that a zeroed object has one. */
typedef struct {
  atomic_int others;
} xrt_references;

static inline void xrt_retain(xrt_references *references) {
  atomic_fetch_add_explicit(&references->others, 1, memory_order_relaxed);
}

/* True for the last holder, who then frees the object. */
static inline bool xrt_release(xrt_references *references) {
  return atomic_fetch_sub_explicit(&references->others, 1, memory_order_acq_rel) == 0;
}
