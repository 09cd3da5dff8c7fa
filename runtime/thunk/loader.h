/* Loading a thunk onto a device, and preparing it for a context. The device is current, and what is made
 * belongs to the scope. All slow work is done here, so that none is left for a request. */
#pragma once

#include "runtime/device/builtin.h"
#include "runtime/ir/thunk.h"

struct xrt_loader {
  xrt_scope *scope;
  xrt_error *error;
  const xrt_executable_options *options;
  const xrt_program_info *program;
  CUstream stream; /* For uploads and tuning; the runtime waits for it at the end. */
  /* Control thunks may become conditional nodes. If not, they need none of xrt's kernels. */
  bool has_conditional_nodes;
};

/* A kernel from a module that xrt_decode_module numbered, which is loaded once. */
xrt_status xrt_load_function(xrt_loader *loader, uint32_t module, const char *name, CUfunction *out_function);
/* Lets the kernel be launched with this much dynamic shared memory. */
xrt_status xrt_load_shared_memory(xrt_loader *loader, CUfunction function, unsigned size);

/* A copy of the bytes in device memory, for as long as the executable lives. */
xrt_status xrt_load_upload(xrt_loader *loader, xrt_bytes bytes, CUdeviceptr *out_address);

/* Makes xrt_run_workspace at least this large, for a thunk with XRT_THUNK_WORKSPACE. */
void xrt_load_workspace(xrt_loader *loader, size_t size);

/* Declares `variable` as the zeroed state of a loader or preparer, or returns from the function. */
#define XRT_THUNK_STATE(maker, out_state, type, variable)                  \
  __typeof__(type) *(variable) = XRT_NEW(&(maker)->scope->arena, type, 1); \
  if (!(variable)) return xrt_fail_memory((maker)->error);                 \
  *(out_state) = (variable)

struct xrt_preparer {
  xrt_scope *scope;
  xrt_error *error;
  const xrt_context_options *options;
  const xrt_executable_options *executable_options;
  CUstream stream; /* The runtime waits for it at the end. */
};

/* Has `finish` called once every thunk is prepared. */
typedef xrt_status xrt_finish_function(xrt_preparer *preparer, void *object);
xrt_status xrt_prepare_last(xrt_preparer *preparer, xrt_finish_function *finish, void *object);

/* For a family's public calls, which reach its shared state through xrt_scope_find. */
xrt_scope *xrt_context_scope(xrt_context *context);

/* Lets thunks take part in the waits of their context. A status other than XRT_OK ends the wait with it. */
typedef enum {
  XRT_WAIT_POLL,     /* The device is still working. Sent only to watchers that ask for polling. */
  XRT_WAIT_EXPIRED,  /* The deadline passed: a chance to say what is stuck, and to abort it. */
  XRT_WAIT_FINISHED, /* xrt_wait found the request complete: a chance to report what the device flagged. */
  XRT_WAIT_ABANDONED /* xrt_execute failed part of the way through. The status is ignored. */
} xrt_wait_event;

typedef xrt_status xrt_watch_function(xrt_run *run, void *object, xrt_wait_event event);
xrt_status xrt_prepare_watch(xrt_preparer *preparer, xrt_watch_function *watch, void *object, bool polls);
