/* Which stored array goes with which parameter. */
#pragma once

#include "frontends/cli/arrays/stored_array.h"
#include "frontends/cli/execution/parameters.h"

/* Finds an array for each input, and for those of the state that were given. */
bool binding_match(const parameters *wanted, const stored_arrays *arrays, const stored_array **out_bound);

bool binding_has_type(const stored_array *stored, const xrt_model_tensor *tensor);
/* Named sizes match any number. */
bool binding_has_shape(const stored_array *stored, const xrt_model_tensor *tensor);
