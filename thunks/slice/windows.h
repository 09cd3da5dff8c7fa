/* Windows into buffers that move with a loop's iteration, and the work that is done on them.
 *
 * Where the host drives the loop, a window is just an address. In a loop on the device, addresses are fixed:
 * a kernel that reads the loop's counter does a plain copy, and other thunks work on staged copies. */
#pragma once

#include "kernels/control.h"
#include "runtime/thunk/loader.h"
#include "thunks/memory/copy.h"

typedef struct {
  xrt_slice whole, view;
  xrt_offset_rule rule; /* Its table is in host memory. */
  uint32_t reach;       /* 1 to move with the innermost loop, 2 with the next; 0 to stay. */
  xrt_slice staging;
} xrt_window;

/* The data of a thunk that uses the functions below. */
typedef struct {
  xrt_window *windows;
  size_t count;
  /* If the work is one copy; otherwise it is the thunk's children. */
  const xrt_copy *copy;
  size_t copy_to, copy_from;
} xrt_windows;

/* How a window's byte offset depends on the iteration. It is always clamped to the buffer. */
typedef struct {
  uint32_t reach;
  int64_t first, stride;
  xrt_pb_numbers table; /* Used instead, unless it is empty. */
} xrt_motion;

xrt_status xrt_windows_add(xrt_decoder *decoder, xrt_windows *windows, xrt_slice whole, uint64_t size,
                           xrt_motion motion);
/* Decodes the children, whose allocations are the windows in order. */
xrt_status xrt_windows_decode_children(xrt_decoder *decoder, xrt_bytes sequence, xrt_windows *windows);
/* Call it last. */
xrt_status xrt_windows_finish(xrt_decoder *decoder, xrt_thunk *thunk, xrt_windows *windows);

xrt_status xrt_windows_load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state);
xrt_status xrt_windows_enqueue(xrt_run *run, const xrt_thunk *thunk);
/* Appends those of any thunk's stores, or of its fetches, that are left to the step of the run's loop. */
void xrt_windows_add_to_step(const xrt_run *run, const xrt_thunk *thunk, bool are_stores,
                             xrt_staged_step *step);
