/* A few lines about an array, for people. */
#pragma once

#include <xrt.h>

void print_summary(const xrt_array *array);
