/* The nesting of a program's thunks. */
#pragma once

#include <xrt.h>

/* Whether thunk `index` exists and lies directly in `parent`, which is -1 for the top level. */
bool thunk_is_child(const xrt_program *program, size_t index, int64_t parent);

/* Such as "body" or "branch 2", for the sequence that holds the thunk; NULL if its parent can have only one.
 */
const char *thunk_branch_name(const xrt_program *program, const xrt_thunk_info *thunk);
