/* The device memory from which typed handlers allocate their scratch.
 *
 * A handler gives its memory back while its kernels are still queued, and graphs keep the addresses. So a
 * block is reused only on the same stream, and lives as long as the context. */
#pragma once

#include "runtime/device/scope.h"

typedef struct xrt_memory_pool xrt_memory_pool;

enum { XRT_POOL_ALIGNMENT = 256 };

/* The scope's one pool. */
xrt_status xrt_memory_pool_share(xrt_scope *scope, xrt_memory_pool **out_pool, xrt_error *error);

xrt_status xrt_memory_pool_allocate(xrt_memory_pool *pool, uint32_t stream_index, size_t size,
                                    void **out_data, xrt_error *error);
/* False for an address that is not allocated. */
bool xrt_memory_pool_release(xrt_memory_pool *pool, const void *data);
