/* Hints to the kernel about the pages that a range of memory touches. They are free to fail. */
#pragma once

#include <stddef.h>

/* For memory that is about to be filled: one call is cheaper than a fault for each page. */
void xrt_pages_take(void *memory, size_t size);

/* For a mapped file: keeps it from counting towards the process's memory. Reading it again brings it back. */
void xrt_pages_forget(const void *mapped, size_t size);
