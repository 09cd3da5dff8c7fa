/* A hint to the kernel, which is free to fail. */
#pragma once

#include <stddef.h>

/* For memory that is about to be filled: one call is cheaper than a fault for each page. */
void xrt_pages_take(void *memory, size_t size);
