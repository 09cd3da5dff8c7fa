/* Files of arrays: safetensors, .npy and .npz. */
#pragma once

#include "frontends/cli/arrays/stored_array.h"

/* Adds the file's arrays, telling its format from its first bytes. A .npy file's array has no name. */
bool array_file_list(const char *path, stored_arrays *arrays);
/* The elements, row-major and little-endian, in the pool; or NULL after saying why not. */
const void *array_file_read(const stored_array *stored);

/* Refuses arrays, with or without data, that the format named by the path's extension cannot hold. */
bool array_file_check(const char *path, const array_list *arrays);
bool array_file_write(const char *path, const array_list *arrays);
