/* NumPy's .npy format: one array. */
#pragma once

#include "frontends/cli/arrays/npy_header.h"

bool npy_list(const char *path, stored_arrays *arrays);
/* Completes an array that has its path and can be opened. */
bool npy_describe(stored_array *stored);
const void *npy_read_elements(const stored_array *stored);
bool npy_write(FILE *file, const xrt_array *array);
