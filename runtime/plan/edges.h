/* The edges of a group, from the byte ranges that its units read and write. */
#pragma once

#include "runtime/plan/plan.h"

/* Fills in the rest of a group whose units have their thunks. */
xrt_status xrt_group_connect(const xrt_program *program, xrt_group *group, xrt_arena *arena,
                             xrt_error *error);
