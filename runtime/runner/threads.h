/* Threads that all do the same job at once, one for each GPU: launching for several from one can deadlock. */
#pragma once

#include "runtime/base/error.h"

typedef struct xrt_threads xrt_threads;

/* The caller of xrt_threads_run is member 0, so one member needs no thread. */
xrt_status xrt_threads_create(size_t count, xrt_threads **out_threads, xrt_error *error);
void xrt_threads_destroy(xrt_threads *threads);

typedef xrt_status xrt_job(void *object, size_t member, xrt_error *error);

/* Returns when every member has done the job, with the failure that came first, if any. */
xrt_status xrt_threads_run(xrt_threads *threads, xrt_job *job, void *object, xrt_error *error);

/* For a job: waits until every member has called it, and says whether all passed true. Once in a job. */
bool xrt_threads_agree(xrt_threads *threads, bool is_ready);
