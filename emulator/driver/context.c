/* Primary contexts, each thread's stack of them, sticky errors and peer access. */
#include "emulator/driver/context.h"

#include "emulator/driver/allocations.h"
#include "emulator/driver/capture.h"
#include "emulator/driver/control.h"
#include "emulator/driver/stream.h"
#include "emulator/driver/trace.h"

static struct CUctx_st contexts[MAX_DEVICES];

CUcontext context_of_device(int device) {
  return &contexts[device];
}

static CUresult check_is_context(CUcontext context) {
  const uintptr_t offset = (uintptr_t)context - (uintptr_t)contexts;
  if (offset < sizeof contexts && offset % sizeof *contexts == 0) return CUDA_SUCCESS;
  return emu_fail(CUDA_ERROR_INVALID_CONTEXT,
                  context ? "that is not a context" : "no context is current or given");
}

CUresult context_check(CUcontext context) {
  TRY(check_is_context(context));
  if (context->active) return CUDA_SUCCESS;
  return emu_fail(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context of device %d has been released",
                  context->device);
}

CUresult context_health(CUcontext context) {
  if (!context->fault) return CUDA_SUCCESS;
  return emu_fail(context->fault, "%s", context->fault_detail ? context->fault_detail : "the device faulted");
}

CUresult context_given_or_current(CUcontext given, CUcontext *out_context) {
  *out_context = given ? given : this_thread.context;
  TRY(context_check(*out_context));
  return context_health(*out_context);
}

CUresult context_current(CUcontext *out_context) {
  return context_given_or_current(NULL, out_context);
}

void context_fault(CUcontext context, CUresult status) {
  if (context->fault) return;
  context->fault = status;
  context->fault_detail = strdup(emu_error_detail());
  shortcut_blockers++;
}

void xrt_emulator_fault_device(int device) {
  LOCK();
  if (device_check(device) != CUDA_SUCCESS) return;
  context_fault(&contexts[device], emu_fail(CUDA_ERROR_ILLEGAL_ADDRESS, "the emulator was told to fault"));
}

int emu_current_device(void) {
  return this_thread.context ? this_thread.context->device : -1;
}

/* Drops pending work. What the caller has not destroyed becomes stale, and stays counted as a leak. */
static void reset(CUcontext context) {
  context_fault(context, emu_fail(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the context was released or reset"));
  stream_wait_for_all(context);
  if (context->fault) shortcut_blockers--;
  free(context->fault_detail);
  context->fault_detail = NULL;
  context->fault = CUDA_SUCCESS;
  stream_discard_all(context);
  allocation_discard_all(context);
  context->generation++;
  context->peers = 0;
  for (int device = 0; device < MAX_DEVICES; device++) contexts[device].peers &= ~(1U << context->device);
}

/* One reset or retain at a time: a reset lets go of the driver's lock while it waits. */
static pthread_mutex_t lifetime_mutex = PTHREAD_MUTEX_INITIALIZER;

static CUresult retain(CUcontext *out_context, CUdevice device) {
  LOCK();
  TRY(begin_call("cuDevicePrimaryCtxRetain"));
  REQUIRE(out_context);
  TRY(device_check(device));
  *out_context = &contexts[device];
  contexts[device].retains++;
  contexts[device].active = true;
  emu_count_handle("context", 1);
  return CUDA_SUCCESS;
}

static CUresult release(CUdevice device) {
  LOCK();
  TRY(begin_call("cuDevicePrimaryCtxRelease"));
  TRY(device_check(device));
  CUcontext context = &contexts[device];
  if (!context->retains)
    return emu_fail(CUDA_ERROR_INVALID_CONTEXT, "device %d's context is not retained", device);
  emu_count_handle("context", -1);
  if (--context->retains > 0) return CUDA_SUCCESS;
  context->active = false;
  reset(context);
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuDevicePrimaryCtxRetain(CUcontext *out_context, CUdevice device) {
  ENTER();
  pthread_mutex_lock(&lifetime_mutex);
  const CUresult status = retain(out_context, device);
  pthread_mutex_unlock(&lifetime_mutex);
  return status;
}

EMU_EXPORT CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  ENTER_CLEANUP();
  pthread_mutex_lock(&lifetime_mutex);
  const CUresult status = release(device);
  pthread_mutex_unlock(&lifetime_mutex);
  return status;
}

EMU_EXPORT CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  CLEANUP_API();
  TRY(device_check(device));
  reset(&contexts[device]);
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags) {
  API();
  TRY(device_check(device));
  REQUIRE((flags & ~(unsigned)CU_CTX_FLAGS_MASK) == 0);
  contexts[device].flags = flags;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *out_flags, int *out_active) {
  API();
  TRY(device_check(device));
  REQUIRE(out_flags && out_active);
  *out_flags = contexts[device].flags;
  *out_active = contexts[device].active;
  return CUDA_SUCCESS;
}

/* The stack is the thread's own, so these take no lock. */

static inline CUcontext pop(thread_state *thread) {
  CUcontext popped = thread->context;
  thread->context = thread->context_depth ? thread->context_stack[--thread->context_depth] : NULL;
  return popped;
}

EMU_EXPORT CUresult cuCtxGetCurrent(CUcontext *out_context) {
  ENTER();
  REQUIRE(out_context);
  *out_context = this_thread.context;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuCtxSetCurrent(CUcontext context) {
  ENTER_CLEANUP();
  if (!context) {
    pop(&this_thread);
    return CUDA_SUCCESS;
  }
  TRY(check_is_context(context));
  this_thread.context = context;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuCtxPushCurrent(CUcontext context) {
  ENTER_CLEANUP();
  TRY(check_is_context(context));
  thread_state *thread = &this_thread;
  if (thread->context_depth == CONTEXT_STACK_DEPTH) {
    return emu_fail(CUDA_ERROR_OUT_OF_MEMORY, "%d contexts are pushed and not popped", CONTEXT_STACK_DEPTH);
  }
  thread->context_stack[thread->context_depth++] = thread->context;
  thread->context = context;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuCtxPopCurrent(CUcontext *out_context) {
  ENTER_CLEANUP();
  CUcontext popped = pop(&this_thread);
  if (!popped) return emu_fail(CUDA_ERROR_INVALID_CONTEXT, "no context is current");
  if (out_context) *out_context = popped;
  return CUDA_SUCCESS;
}

static CUresult get_device(CUdevice *out_device, CUcontext context) {
  REQUIRE(out_device);
  TRY(context_check(context));
  *out_device = context->device;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuCtxGetDevice(CUdevice *out_device) {
  ENTER();
  return get_device(out_device, this_thread.context);
}

EMU_EXPORT CUresult cuCtxGetDevice_v2(CUdevice *out_device, CUcontext context) {
  ENTER();
  return get_device(out_device, context ? context : this_thread.context);
}

EMU_EXPORT CUresult cuCtxGetStreamPriorityRange(int *out_least, int *out_greatest) {
  API();
  TRY(context_check(this_thread.context));
  if (out_least) *out_least = 0;
  if (out_greatest) *out_greatest = GREATEST_STREAM_PRIORITY;
  return CUDA_SUCCESS;
}

static CUresult synchronize(CUcontext given) {
  CUcontext context;
  TRY(context_given_or_current(given, &context));
  TRY(capture_check_context_wait(context));
  trace_bare("context_sync", context->device, -1);
  stream_wait_for_all(context);
  return context_health(context);
}

EMU_EXPORT CUresult cuCtxSynchronize(void) {
  API();
  return synchronize(NULL);
}

EMU_EXPORT CUresult cuCtxSynchronize_v2(CUcontext context) {
  API();
  return synchronize(context);
}

static CUresult set_peer_access(CUcontext peer, bool enabled) {
  CUcontext context;
  TRY(context_current(&context));
  TRY(context_check(peer));
  if (peer == context) return emu_fail(CUDA_ERROR_INVALID_DEVICE, "a device is not its own peer");
  const uint32_t bit = 1U << peer->device;
  if (((context->peers & bit) != 0) == enabled) {
    return emu_fail(enabled ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED,
                    "access from device %d to device %d is already %s", context->device, peer->device,
                    enabled ? "on" : "off");
  }
  context->peers ^= bit;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  API();
  REQUIRE(flags == 0);
  return set_peer_access(peer, true);
}

EMU_EXPORT CUresult cuCtxDisablePeerAccess(CUcontext peer) {
  CLEANUP_API();
  return set_peer_access(peer, false);
}
