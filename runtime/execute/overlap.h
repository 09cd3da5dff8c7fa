/* How far a graph lets kernels run at the same time. More is usually faster, but kernels that each fill the
 * GPU or its cache can slow each other down, and only timing on the device can tell. */
#pragma once

#include "runtime/base/error.h"

/* Zero is the most overlap. */
typedef struct {
  bool is_chain;           /* Thunks run in program order, and not on parallel branches. */
  bool has_no_early_start; /* No kernel starts before its predecessor has ended. */
} xrt_overlap;

/* Sets the overlap of an executable that is loaded and not yet shared, if it has a tuning cache. */
xrt_status xrt_overlap_tune(xrt_executable *executable, xrt_error *error);
xrt_overlap xrt_overlap_of(const xrt_executable *executable);
