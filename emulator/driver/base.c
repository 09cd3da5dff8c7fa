/* The driver's lock, each thread's state, and small helpers. */
#include "emulator/driver/base.h"

#include <time.h>

_Thread_local thread_state thread_storage;
pthread_mutex_t driver_mutex = PTHREAD_MUTEX_INITIALIZER;

int lock_driver(void) {
  if (this_thread.lock_depth++ == 0) pthread_mutex_lock(&driver_mutex);
  return 0;
}

void unlock_driver(const int *guard) {
  if (--this_thread.lock_depth == 0) pthread_mutex_unlock(&driver_mutex);
}

int suspend_lock(void) {
  const int depth = this_thread.lock_depth;
  this_thread.lock_depth = 0;
  pthread_mutex_unlock(&driver_mutex);
  return depth;
}

void resume_lock(int depth) {
  pthread_mutex_lock(&driver_mutex);
  this_thread.lock_depth = depth;
}

double monotonic_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void wait_unlocked(pthread_cond_t *condition, double seconds) {
  if (seconds <= 0) {
    pthread_cond_wait(condition, &driver_mutex);
    return;
  }
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  const int64_t nanoseconds = deadline.tv_nsec + (int64_t)(seconds * 1e9);
  deadline.tv_sec += nanoseconds / 1000000000;
  deadline.tv_nsec = nanoseconds % 1000000000;
  pthread_cond_timedwait(condition, &driver_mutex, &deadline);
}

bool array_make_room(void *array_address, size_t count, size_t item_bytes) {
  if (count & (count - 1)) return true;
  void *array;
  memcpy(&array, array_address, sizeof array);
  array = realloc(array, (count ? 2 * count : 1) * item_bytes);
  if (array) memcpy(array_address, &array, sizeof array);
  return array != NULL;
}
