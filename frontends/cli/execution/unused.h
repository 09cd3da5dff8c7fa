/* Arrays that were given, and that no parameter takes. */
#pragma once

#include "frontends/cli/arrays/stored_array.h"
#include "frontends/cli/execution/parameters.h"

/* Refuses one that is named as a weight, and a file of which nothing is used. Warns of any other. */
bool unused_check(const parameters *wanted, const stored_arrays *arrays, const bool *is_used);
