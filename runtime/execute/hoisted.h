/* Running a program's prologue, which computes the values that the passes hoisted. */
#pragma once

#include "runtime/execute/executable_uploads.h"
#include "runtime/execute/executable_weights.h"

/* The executable's bases are set by now. A weight that only the prologue reads is uploaded before its first
 * use and freed after its last. Returns when all is done. */
xrt_status xrt_run_prologue(const xrt_weight_plan *plan, xrt_uploader *uploader, uint64_t workspace_bytes,
                            xrt_arena *arena, xrt_error *error);
