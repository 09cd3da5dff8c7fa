#include "runtime/base/thread.h"

#include <signal.h>
#include <string.h>

xrt_status xrt_thread_start(pthread_t *out_thread, void *(*function)(void *), void *object,
                            xrt_error *error) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int failure = pthread_create(out_thread, NULL, function, object);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (!failure) return XRT_OK;
  char text[128];
  return xrt_fail(error, XRT_OUT_OF_MEMORY, "cannot start a thread: %s",
                  strerror_r(failure, text, sizeof text));
}
