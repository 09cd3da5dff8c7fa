#include "thunks/custom_call/pool.h"

#include "runtime/formats/shape.h"

typedef struct block {
  CUdeviceptr address;
  size_t size;
  uint32_t stream_index;
  bool is_in_use;
  struct block *next;
} block;

struct xrt_memory_pool {
  xrt_scope *scope;
  block *blocks;
};

static xrt_status create(xrt_scope *scope, void **out_object, xrt_error *error) {
  xrt_memory_pool *pool = XRT_NEW(&scope->arena, xrt_memory_pool, 1);
  if (!pool) return xrt_fail_memory(error);
  pool->scope = scope;
  *out_object = pool;
  return XRT_OK;
}

xrt_status xrt_memory_pool_share(xrt_scope *scope, xrt_memory_pool **out_pool, xrt_error *error) {
  void *pool;
  XRT_TRY(xrt_scope_share(scope, create, &pool, error));
  *out_pool = pool;
  return XRT_OK;
}

static xrt_status grow(xrt_memory_pool *pool, uint32_t stream_index, size_t size, xrt_error *error) {
  block *added = XRT_NEW(&pool->scope->arena, block, 1);
  if (!added) return xrt_fail_memory(error);
  *added = (block){
      .size = xrt_align_up(size, XRT_POOL_ALIGNMENT), .stream_index = stream_index, .next = pool->blocks};
  /* The handler may be under capture. */
  xrt_guard guard;
  XRT_TRY(xrt_device_enter(pool->scope->device, &guard, error));
  xrt_status status = xrt_scope_allocate(pool->scope, XRT_MEMORY_DEVICE, added->size, &added->address, error);
  xrt_device_leave(pool->scope->device, &guard);
  if (status == XRT_OK) pool->blocks = added;
  return status;
}

xrt_status xrt_memory_pool_allocate(xrt_memory_pool *pool, uint32_t stream_index, size_t size,
                                    void **out_data, xrt_error *error) {
  if (size > (size_t)XRT_MAX_BYTES)
    return xrt_fail(error, XRT_OUT_OF_MEMORY, "no device has %zu bytes", size);
  block *best = NULL;
  size_t largest_too_small = 1;
  for (block *idle = pool->blocks; idle; idle = idle->next) {
    if (idle->is_in_use || idle->stream_index != stream_index) continue;
    if (idle->size < size) {
      largest_too_small = XRT_MAX(largest_too_small, idle->size);
    } else if (!best || idle->size < best->size) {
      best = idle;
    }
  }
  if (!best) {
    /* Doubling bounds the memory that is wasted when each request asks for a little more. */
    XRT_TRY(grow(pool, stream_index, XRT_MAX(size, 2 * largest_too_small), error));
    best = pool->blocks;
  }
  best->is_in_use = true;
  *out_data = xrt_pointer(best->address);
  return XRT_OK;
}

bool xrt_memory_pool_release(xrt_memory_pool *pool, const void *data) {
  for (block *used = pool->blocks; used; used = used->next) {
    if (!used->is_in_use || xrt_pointer(used->address) != data) continue;
    used->is_in_use = false;
    return true;
  }
  return false;
}
