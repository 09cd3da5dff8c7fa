/* NumPy's .npz format: a zip archive of .npy files. */
#pragma once

#include "frontends/cli/arrays/stored_array.h"

bool npz_list(const char *path, stored_arrays *arrays);
/* The file must be seekable. */
bool npz_write(FILE *file, const array_list *arrays);
