/* Making a program's plan, which needs no GPU. */
#pragma once

#include "runtime/ir/program.h"

/* `is_refused` is NULL, or marks by id the thunks that the driver has refused in a graph. */
xrt_status xrt_plan_make_without(const xrt_program *program, bool has_conditional_nodes,
                                 const bool *is_refused, xrt_arena *arena, xrt_plan *out_plan,
                                 xrt_error *error);

static inline xrt_status xrt_plan_make(const xrt_program *program, bool has_conditional_nodes,
                                       xrt_arena *arena, xrt_plan *out_plan, xrt_error *error) {
  return xrt_plan_make_without(program, has_conditional_nodes, NULL, arena, out_plan, error);
}

/* Writes the dependencies and reasons in a plan of the program, or of a rewritten form of it, into the
 * program's thunk infos. */
xrt_status xrt_plan_describe(xrt_program *program, const xrt_program *planned, xrt_error *error);
