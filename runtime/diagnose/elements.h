/* The values in host arrays. */
#pragma once

#include <xrt/diagnose.h>

/* Whether it is a float or complex. */
bool xrt_type_is_inexact(xrt_type type);
/* Of such a type. */
int xrt_type_fraction_bits(xrt_type type);
/* The bytes of an element, or of one part of a complex one. */
size_t xrt_real_size(xrt_type type);

/* Small positive values, which suit the most programs: as indices, counts, divisors and under a root. */
void xrt_fill_seeded(xrt_type type, void *array, size_t size, uint64_t seed);
