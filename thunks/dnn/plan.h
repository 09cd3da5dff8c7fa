/* cuDNN's execution plans, and running them. Thunks with the same problem share one.
 *
 * Some engines cannot run one plan from two threads, so each context has its own. Making one can mean
 * compiling a kernel; a context therefore borrows the plan that was made at load while no other has it. */
#pragma once

#include <stdatomic.h>

#include "runtime/thunk/loader.h"
#include "thunks/dnn/cudnn.h"

typedef struct {
  xrt_cudnn_attribute source; /* An engine configuration or a serialized plan. */
  cudnnBackendDescriptor_t *descriptor;
  size_t workspace_size;
  atomic_bool is_borrowed;
  pthread_mutex_t *lock; /* cuDNN does not say that threads may read one source at once. */
} xrt_dnn_plan;

/* The executable's plan for a key that outlives it. A new one has no descriptor yet. */
xrt_status xrt_dnn_plan_find(xrt_loader *loader, xrt_bytes key, xrt_dnn_plan **out_plan);

/* Replaces the plan's descriptor with one made from the source. A failure leaves none. */
xrt_status xrt_dnn_plan_make(const xrt_cudnn *cudnn, xrt_cudnn_attribute source, xrt_dnn_plan *plan,
                             xrt_error *error);

/* A context's plan and variant packs for one thunk. */
typedef struct xrt_dnn_runner xrt_dnn_runner;

/* The uids must outlive the scope. */
xrt_status xrt_dnn_runner_create(xrt_scope *scope, xrt_dnn_plan *plan, const int64_t *uids, size_t count,
                                 xrt_dnn_runner **out_runner, xrt_error *error);

/* Where to put a pointer for each uid, and then the workspace, before each launch. */
void **xrt_dnn_runner_pointers(xrt_dnn_runner *runner);
xrt_status xrt_dnn_runner_launch(xrt_dnn_runner *runner, CUstream stream, xrt_error *error);

/* Runs a plan with the pointers arranged likewise, and keeps nothing. */
xrt_status xrt_dnn_launch_once(const xrt_cudnn *cudnn, cudnnBackendDescriptor_t plan, const int64_t *uids,
                               void *const *pointers, size_t count, CUstream stream, xrt_error *error);
