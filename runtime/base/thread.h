/* The library's own threads. */
#pragma once

#include <pthread.h>

#include "runtime/base/error.h"

/* Starts a thread that takes none of the application's signals. */
xrt_status xrt_thread_start(pthread_t *out_thread, void *(*function)(void *), void *object, xrt_error *error);
