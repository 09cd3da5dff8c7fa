/* Element types. */
#pragma once

#include <xrt.h>

/* The bits that hold a value: 4 for s4, 8 for pred, 0 for a token or a number that is no type. */
uint32_t xrt_type_bits(xrt_type type);
