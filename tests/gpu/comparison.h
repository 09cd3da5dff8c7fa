/* The rule of tests/support/tensors.py, for a machine with no Python. Integers match exactly, and floats
 * within a relative error in the L2 norm. */
#pragma once

#include <xrt.h>

/* The file lives in the pool. */
bool open_arrays(const char *path, xrt_safetensors **out_file);
/* `actual` may be NULL, for a missing array. */
bool compare_array(const xrt_array *actual, const xrt_array *expected, double tolerance);
