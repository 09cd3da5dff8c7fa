#include "runtime/device/fork.h"

#include <pthread.h>
#include <stdatomic.h>

bool xrt_was_forked;

static void note_fork(void) {
  xrt_was_forked = true;
}

/* Threads that come at once may each register the handler, which does no harm. */
xrt_status xrt_watch_for_fork(xrt_error *error) {
  static atomic_bool is_watching;
  if (is_watching) return XRT_OK;
  if (pthread_atfork(NULL, NULL, note_fork)) return xrt_fail_memory(error);
  is_watching = true;
  return XRT_OK;
}
