/* Owns what an executable or a context has made on its device, and releases it in reverse order. Every call
 * expects the device to be current. */
#pragma once

#include "runtime/device/device.h"

typedef struct xrt_scope {
  xrt_device *device;
  const xrt_driver *cuda;
  xrt_arena arena;
  struct xrt_cleanup *cleanups;
  struct xrt_shared *shared;
} xrt_scope;

void xrt_scope_open(xrt_scope *scope, xrt_device *device);
void xrt_scope_close(xrt_scope *scope);

/* Releases the object when the scope closes, or at once if this call fails. */
typedef void xrt_release_function(xrt_scope *scope, void *object);
xrt_status xrt_scope_defer(xrt_scope *scope, xrt_release_function *release, void *object, xrt_error *error);

/* The scope's one object from `create`, such as a library handle, which is made on first use. */
typedef xrt_status xrt_create_function(xrt_scope *scope, void **out_object, xrt_error *error);
xrt_status xrt_scope_share(xrt_scope *scope, xrt_create_function *create, void **out_object,
                           xrt_error *error);

/* NULL if it has not been made. */
void *xrt_scope_find(const xrt_scope *scope, xrt_create_function *create);

xrt_status xrt_scope_allocate(xrt_scope *scope, xrt_memory memory, size_t size, CUdeviceptr *out_address,
                              xrt_error *error);
xrt_status xrt_scope_stream(xrt_scope *scope, CUstream *out_stream, xrt_error *error);
xrt_status xrt_scope_event(xrt_scope *scope, unsigned flags, CUevent *out_event, xrt_error *error);

/* Loads a cubin, or PTX, which needs no NUL. */
xrt_status xrt_scope_module(xrt_scope *scope, xrt_bytes image, bool is_ptx, CUmodule *out_module,
                            xrt_error *error);
