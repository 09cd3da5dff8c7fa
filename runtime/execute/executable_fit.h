/* Choosing the form of a program that an executable runs, and refusing one that the device cannot hold. */
#pragma once

#include "runtime/execute/executable_weights.h"

/* The plan's program is the choice. */
xrt_status xrt_choose_program(xrt_executable *executable, const xrt_cache_hold *hold, xrt_arena *arena,
                              xrt_weight_plan *out_plan, xrt_error *error);

/* For one who will load all of a model's programs, which may each fit alone. It passes if the device has some
 * of the model already. */
xrt_status xrt_check_model_fits(xrt_weight_store *store, xrt_device *device, xrt_mode mode, xrt_error *error);
