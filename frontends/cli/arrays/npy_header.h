/* The header of a .npy file: a version, a length, and a Python dict of the type, the order and the shape. */
#pragma once

#include "frontends/cli/arrays/stored_array.h"

#define NPY_MAGIC "\x93NUMPY"

/* Fills in what the header says and leaves the stream at the elements. Returns NULL, or what is wrong. */
const char *npy_header_read(FILE *file, stored_array *stored);
void npy_header_write(FILE *file, const xrt_array *array);

/* Such as "float32"; NULL for a type that NumPy lacks. */
const char *numpy_type_name(xrt_type type);
