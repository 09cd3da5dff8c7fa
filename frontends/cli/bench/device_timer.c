#include "frontends/cli/bench/device_timer.h"

#include <cuda.h>
#include <dlfcn.h>

#include "frontends/cli/base/pool.h"

/* Symbols that every driver since CUDA 9.2 has. */
#define FUNCTIONS(FUNCTION)                                      \
  FUNCTION(get_context, "cuStreamGetCtx", CUstream, CUcontext *) \
  FUNCTION(push_context, "cuCtxPushCurrent_v2", CUcontext)       \
  FUNCTION(pop_context, "cuCtxPopCurrent_v2", CUcontext *)       \
  FUNCTION(create_event, "cuEventCreate", CUevent *, unsigned)   \
  FUNCTION(destroy_event, "cuEventDestroy_v2", CUevent)          \
  FUNCTION(record_event, "cuEventRecord", CUevent, CUstream)     \
  FUNCTION(wait_for_event, "cuEventSynchronize", CUevent)        \
  FUNCTION(get_elapsed_ms, "cuEventElapsedTime", float *, CUevent, CUevent)

#define DECLARE(member, symbol, ...) CUresult (*member)(__VA_ARGS__);
#define LOAD(member, symbol, ...)                                 \
  if (!(*(void **)&timer->member = dlsym(timer->driver, symbol))) \
    return fail("the CUDA driver lacks " symbol);

#define TRY_CUDA(call)                                                                          \
  do {                                                                                          \
    CUresult result_ = (call);                                                                  \
    if (result_ != CUDA_SUCCESS) return fail("cannot time the device: CUDA error %d", result_); \
  } while (0)

struct device_timer {
  void *driver;
  FUNCTIONS(DECLARE)
  CUcontext pushed;
  CUevent start, stop;
};

static void destroy_timer(void *object) {
  device_timer *timer = object;
  if (timer->start) (void)timer->destroy_event(timer->start);
  if (timer->stop) (void)timer->destroy_event(timer->stop);
  if (timer->pushed) (void)timer->pop_context(&timer->pushed);
  (void)dlclose(timer->driver);
}

bool device_timer_create(const session *owner, device_timer **out_timer) {
  device_timer *timer = POOL_NEW(device_timer, 1);
  timer->driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (!timer->driver) return fail("cannot time the device: libcuda.so.1 is not loaded");
  pool_adopt(timer, destroy_timer);
  FUNCTIONS(LOAD)
  CUcontext context;
  TRY_CUDA(timer->get_context(owner->stream, &context));
  TRY_CUDA(timer->push_context(context));
  timer->pushed = context;
  TRY_CUDA(timer->create_event(&timer->start, CU_EVENT_DEFAULT));
  TRY_CUDA(timer->create_event(&timer->stop, CU_EVENT_DEFAULT));
  *out_timer = timer;
  return true;
}

bool device_timer_run(const device_timer *timer, const buffer_set *set, uint64_t *out_ns) {
  /* An untimed request keeps the GPU busy while the host enqueues the timed one. */
  TRY(buffer_set_enqueue(set));
  TRY_CUDA(timer->record_event(timer->start, set->owner->stream));
  TRY(buffer_set_enqueue(set));
  TRY_CUDA(timer->record_event(timer->stop, set->owner->stream));
  TRY(buffer_set_wait(set));
  TRY_CUDA(timer->wait_for_event(timer->stop));
  float milliseconds;
  TRY_CUDA(timer->get_elapsed_ms(&milliseconds, timer->start, timer->stop));
  *out_ns = (uint64_t)(milliseconds * 1e6 + 0.5);
  return true;
}
