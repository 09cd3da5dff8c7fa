/* Which stored array goes with which input. */
#pragma once

#include "frontends/cli/arrays/stored_array.h"
#include "frontends/cli/execution/signature.h"

/* Finds an array for each input but the tokens. Arrays with other names are left over. */
bool binding_match(signature inputs, const stored_arrays *arrays, const stored_array **out_bound);

bool binding_is_input_name(signature inputs, const char *name);

/* For messages: such as `arg1 ("weights")`, and the first few inputs with their types. */
const char *binding_label(signature inputs, size_t index);
const char *binding_list_inputs(signature inputs);
