/* How far one host array is from another. */
#pragma once

#include <xrt.h>

/* For floats, the relative error in the L2 norm: infinite if the NaNs and infinities are not the same. For
 * any other type, the share of the elements that differ. */
double xrt_difference(xrt_type type, const void *actual, const void *expected, size_t size);
