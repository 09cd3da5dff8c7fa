/* The limit on the memory that all requests hold together: bodies, parsers, tensors and answers. */
#pragma once

#include "serving/failure.h"

/* Call it before any thread starts. Until then there is no limit. */
void memory_set_limit(size_t bytes);

/* Counts bytes that the caller allocates. It fails with FAILURE_UNAVAILABLE. */
bool memory_reserve(size_t size, failure *why);
void memory_unreserve(size_t size);

/* Reserves and allocates. NULL on failure. */
void *memory_allocate(size_t size, failure *why);
void memory_free(void *block);
