/* How much of each argument a fusion touches, where it slices, gathers or updates in place. */
#pragma once

#include "runtime/ir/source.h"
#include "runtime/ir/thunk.h"

/* Lowers the `traffic` of a kernel whose arguments are the fusion's operands and then its results. */
xrt_status xrt_estimate_traffic(const xrt_source_computation *fused, xrt_thunk *thunk, size_t operand_count,
                                xrt_arena *scratch, xrt_error *error);
