/* Handing instances to calls, and the threads that run those which are submitted. */
#pragma once

#include "runtime/runner/instance.h"

/* Cancels the requests under way, waits for them, and ends the threads. */
void xrt_requests_stop(xrt_runner *runner);
/* Frees the pool. */
void xrt_requests_free(xrt_runner *runner);
