/* The arrays of a model's state, which its functions share by name. */
#pragma once

#include "runtime/model/signature.h"

/* Adds the state of a function whose variants are loaded. */
xrt_status xrt_state_arrays_add(xrt_model *model, const xrt_signature *signature,
                                xrt_function_entry *function, xrt_error *error);

/* Finds the initial values, and lists the arrays in the model's info. */
xrt_status xrt_state_arrays_finish(xrt_model *model, xrt_error *error);
