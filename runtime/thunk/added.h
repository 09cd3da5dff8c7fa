/* The copies and fills that xrt adds to a program. */
#pragma once

#include "runtime/ir/program.h"
#include "runtime/thunk/run.h"

xrt_direction xrt_direction_between(xrt_memory from, xrt_memory to);
/* Zeroes a slice, in words where its address and size allow, as XLA does. */
xrt_status xrt_run_zero(xrt_run *run, xrt_slice slice);

/* These make a thunk with no id yet, in the program's arena. They give NULL when out of memory. */
xrt_thunk *xrt_thunk_make_copy(xrt_program *program, xrt_slice from, xrt_slice to);
xrt_thunk *xrt_thunk_make_clear(xrt_program *program, xrt_slice slice);
