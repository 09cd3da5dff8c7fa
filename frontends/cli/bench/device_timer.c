#include "frontends/cli/bench/device_timer.h"

#include <cuda.h>
#include <dlfcn.h>
#include <math.h>
#include <unistd.h>

#include "frontends/cli/base/pool.h"

/* Symbols that every driver since CUDA 10.0 has. */
#define FUNCTIONS(FUNCTION)                                                      \
  FUNCTION(get_context, "cuStreamGetCtx", CUstream, CUcontext *)                 \
  FUNCTION(push_context, "cuCtxPushCurrent_v2", CUcontext)                       \
  FUNCTION(pop_context, "cuCtxPopCurrent_v2", CUcontext *)                       \
  FUNCTION(create_event, "cuEventCreate", CUevent *, unsigned)                   \
  FUNCTION(destroy_event, "cuEventDestroy_v2", CUevent)                          \
  FUNCTION(record_event, "cuEventRecord", CUevent, CUstream)                     \
  FUNCTION(launch_host_function, "cuLaunchHostFunc", CUstream, CUhostFn, void *) \
  FUNCTION(wait_for_event, "cuEventSynchronize", CUevent)                        \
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
  useconds_t delay_us;
  CUevent start, stop;
  bool has_failed;
};

static void destroy_timer(void *object) {
  device_timer *timer = object;
  if (timer->start) (void)timer->destroy_event(timer->start);
  if (timer->stop) (void)timer->destroy_event(timer->stop);
  (void)dlclose(timer->driver);
}

bool device_timer_create(double enqueue_us, device_timer **out_timer) {
  device_timer *timer = POOL_NEW(device_timer, 1);
  timer->driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (!timer->driver) return fail("cannot time the device: libcuda.so.1 is not loaded");
  pool_adopt(timer, destroy_timer);
  FUNCTIONS(LOAD)
  timer->delay_us = (useconds_t)fmin(2 * enqueue_us + 100, 20000);
  *out_timer = timer;
  return true;
}

static void hold_stream(void *timer) {
  (void)usleep(((const device_timer *)timer)->delay_us);
}

/* The stream is held back while the host enqueues, so that the events leave out the host's time. */
static bool record(device_timer *timer, CUstream stream, bool is_done) {
  CUevent *event = is_done ? &timer->stop : &timer->start;
  if (!*event) TRY_CUDA(timer->create_event(event, CU_EVENT_DEFAULT));
  if (!is_done) TRY_CUDA(timer->launch_host_function(stream, hold_stream, timer));
  TRY_CUDA(timer->record_event(*event, stream));
  return true;
}

static bool record_in_context(device_timer *timer, CUstream stream, bool is_done) {
  CUcontext context;
  TRY_CUDA(timer->get_context(stream, &context));
  TRY_CUDA(timer->push_context(context));
  bool is_recorded = record(timer, stream, is_done);
  TRY_CUDA(timer->pop_context(&context));
  return is_recorded;
}

static void on_enqueue(void *user, xrt_stream stream, bool is_done) {
  device_timer *timer = user;
  timer->has_failed |= !record_in_context(timer, stream, is_done);
}

bool device_timer_run(device_timer *timer, xrt_runner *runner, xrt_call call, uint64_t *out_ns) {
  call.on_enqueue = on_enqueue;
  call.user = timer;
  TRY_XRT(xrt_runner_run, runner, &call);
  TRY(!timer->has_failed);
  TRY_CUDA(timer->wait_for_event(timer->stop));
  float milliseconds;
  TRY_CUDA(timer->get_elapsed_ms(&milliseconds, timer->start, timer->stop));
  *out_ns = (uint64_t)(milliseconds * 1e6 + 0.5);
  return true;
}
