#include "runtime/runner/launch_order.h"

#include <pthread.h>

#include "runtime/base/clock.h"

enum { WAIT_MS = 10 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t freed = PTHREAD_COND_INITIALIZER;
static uint64_t taken;

uint64_t xrt_gpu_set(xrt_device *const *devices, size_t count) {
  uint64_t gpus = 0;
  for (size_t i = 0; i < count; i++) gpus |= UINT64_C(1) << xrt_device_get_info(devices[i])->ordinal % 64;
  return gpus;
}

bool xrt_launch_order_try_enter(uint64_t gpus) {
  pthread_mutex_lock(&lock);
  if (taken & gpus) (void)xrt_condition_wait(&freed, &lock, xrt_deadline_after(WAIT_MS));
  bool is_free = !(taken & gpus);
  if (is_free) taken |= gpus;
  pthread_mutex_unlock(&lock);
  return is_free;
}

void xrt_launch_order_leave(uint64_t gpus) {
  pthread_mutex_lock(&lock);
  taken &= ~gpus;
  pthread_cond_broadcast(&freed);
  pthread_mutex_unlock(&lock);
}
