/* The two halves of xrt_program_load, between which a model binds its weights with xrt_bind_weights. */
#pragma once

#include "runtime/passes/passes.h"

/* Imports an executable. Its signature and shardings are then known. */
xrt_status xrt_program_read(const char *path, const xrt_program_options *options, xrt_program **out_program,
                            xrt_error *error);
/* Runs the passes and makes the plan. After a failure the program can only be destroyed. */
xrt_status xrt_program_finish(xrt_program *program, xrt_error *error);
