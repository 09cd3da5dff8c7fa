/* What the thunks inside a loop may know of it. */
#pragma once

#include "runtime/ir/thunk.h"

bool xrt_loop_is_counted(const xrt_thunk *thunk, uint64_t *out_trip_count);
