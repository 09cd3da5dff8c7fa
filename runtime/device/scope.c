#include "runtime/device/scope.h"

#include <stdlib.h>

#include "runtime/device/release.h"

typedef struct xrt_cleanup {
  xrt_release_function *release;
  void *object;
  struct xrt_cleanup *previous;
} xrt_cleanup;

typedef struct xrt_shared {
  xrt_create_function *create;
  void *object;
  struct xrt_shared *next;
} xrt_shared;

void xrt_scope_open(xrt_scope *scope, xrt_device *device) {
  *scope = (xrt_scope){.device = device, .cuda = &device->cuda};
}

void xrt_scope_close(xrt_scope *scope) {
  if (xrt_is_forked()) return;
  for (xrt_cleanup *cleanup = scope->cleanups; cleanup; cleanup = cleanup->previous) {
    cleanup->release(scope, cleanup->object);
  }
  xrt_arena_free(&scope->arena);
  xrt_scope_open(scope, scope->device);
}

xrt_status xrt_scope_defer(xrt_scope *scope, xrt_release_function *release, void *object, xrt_error *error) {
  xrt_cleanup *cleanup = XRT_NEW(&scope->arena, xrt_cleanup, 1);
  if (!cleanup) {
    release(scope, object);
    return xrt_fail_memory(error);
  }
  *cleanup = (xrt_cleanup){release, object, scope->cleanups};
  scope->cleanups = cleanup;
  return XRT_OK;
}

void *xrt_scope_find(const xrt_scope *scope, xrt_create_function *create) {
  const xrt_shared *shared = scope->shared;
  while (shared && shared->create != create) shared = shared->next;
  return shared ? shared->object : NULL;
}

xrt_status xrt_scope_share(xrt_scope *scope, xrt_create_function *create, void **out_object,
                           xrt_error *error) {
  *out_object = xrt_scope_find(scope, create);
  if (*out_object) return XRT_OK;
  xrt_shared *shared = XRT_NEW(&scope->arena, xrt_shared, 1);
  if (!shared) return xrt_fail_memory(error);
  XRT_TRY(create(scope, out_object, error));
  *shared = (xrt_shared){create, *out_object, scope->shared};
  scope->shared = shared;
  return XRT_OK;
}

static void free_device_memory(xrt_scope *scope, void *address) {
  xrt_device_free(scope->device, XRT_MEMORY_DEVICE, (uintptr_t)address);
}

static void free_pinned_memory(xrt_scope *scope, void *address) {
  xrt_device_free(scope->device, XRT_MEMORY_PINNED_HOST, (uintptr_t)address);
}

xrt_status xrt_scope_allocate(xrt_scope *scope, xrt_memory memory, size_t size, CUdeviceptr *out_address,
                              xrt_error *error) {
  CUdeviceptr address;
  XRT_TRY(xrt_device_allocate(scope->device, memory, size, &address, error));
  xrt_release_function *release = memory == XRT_MEMORY_DEVICE ? free_device_memory : free_pinned_memory;
  XRT_TRY(xrt_scope_defer(scope, release, xrt_pointer(address), error));
  *out_address = address;
  return XRT_OK;
}

static void destroy_stream(xrt_scope *scope, void *stream) {
  (void)scope->cuda->cuStreamDestroy(stream);
}

xrt_status xrt_scope_stream(xrt_scope *scope, CUstream *out_stream, xrt_error *error) {
  CUstream stream;
  XRT_TRY(XRT_CUDA(scope->cuda, error, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING));
  XRT_TRY(xrt_scope_defer(scope, destroy_stream, stream, error));
  *out_stream = stream;
  return XRT_OK;
}

static void destroy_event(xrt_scope *scope, void *event) {
  (void)scope->cuda->cuEventDestroy(event);
}

xrt_status xrt_scope_event(xrt_scope *scope, unsigned flags, CUevent *out_event, xrt_error *error) {
  CUevent event;
  XRT_TRY(XRT_CUDA(scope->cuda, error, cuEventCreate, &event, flags));
  XRT_TRY(xrt_scope_defer(scope, destroy_event, event, error));
  *out_event = event;
  return XRT_OK;
}

static void unload_module(xrt_scope *scope, void *module) {
  xrt_device_release(scope->device, XRT_RELEASE_MODULE, module);
}

xrt_status xrt_scope_module(xrt_scope *scope, xrt_bytes image, bool is_ptx, CUmodule *out_module,
                            xrt_error *error) {
  /* The driver reads PTX up to a NUL, and a cubin's headers as aligned structs. */
  uint8_t *copy = NULL;
  if (is_ptx || (uintptr_t)image.data % sizeof(uint64_t)) {
    copy = malloc(image.size + 1);
    if (!copy) return xrt_fail_memory(error);
    memcpy(copy, image.data, image.size);
    copy[image.size] = 0;
  }
  char log[256] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, xrt_pointer(sizeof log - 1)};
  xrt_status status = XRT_CUDA(scope->cuda, error, cuModuleLoadDataEx, out_module, copy ? copy : image.data,
                               XRT_COUNT(options), options, values);
  free(copy);
  if (status == XRT_OK) return xrt_scope_defer(scope, unload_module, *out_module, error);
  if (log[0] && !strstr(error->message, log)) xrt_error_prefix(error, "%s", log);
  return status;
}
