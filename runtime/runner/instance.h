/* What one request at a time needs: streams, memory and a context for each variant. */
#pragma once

#include <sys/queue.h>

#include "runtime/device/scope.h"
#include "runtime/execute/limits.h"
#include "runtime/runner/runner.h"
#include "runtime/runner/threads.h"

typedef struct {
  xrt_scope scope;
  CUstream stream;
  xrt_buffer scratch;     /* All variants share it, and the next two. */
  xrt_buffer block;       /* Staged tensors on the device. */
  xrt_buffer pinned;      /* Its mirror, and the tensors that the program wants in host memory. */
  xrt_context **contexts; /* By variant. */
  xrt_buffer *buffers;    /* By slot, for the current request. */
} xrt_instance_rank;

/* Host memory that only grows, so that a warm request allocates none. */
typedef struct {
  void *data;
  size_t size;
} xrt_host_buffer;

/* A place among a state's calls. */
typedef struct xrt_turn {
  TAILQ_ENTRY(xrt_turn) link;
  int64_t deadline; /* In nanoseconds. */
  bool has_launched;
} xrt_turn;

/* The request that an instance is running, once its inputs are staged. */
typedef struct {
  const xrt_variant_entry *variant;
  const xrt_staging_layout *layout;
  size_t call_count;
  const int64_t *call_sizes; /* By call, XRT_MAX_SIZES for each. */
  const xrt_value *outputs;  /* By call, and then by output. */
  bool is_padded;
  bool has_staged_outputs;
  CUstream stream; /* Of rank 0. */
  xrt_request_limits limits;
  void (*on_enqueue)(void *user, xrt_stream stream, bool is_done);
  void *user;
  xrt_state *state;
  xrt_turn turn;
  bool has_started; /* So the state may have changed. */
} xrt_staged_call;

typedef struct xrt_instance {
  xrt_runner *runner;
  xrt_replica *replica;
  struct xrt_instance *next_idle; /* Guarded by the runner's lock, as are the next three. */
  bool is_busy, has_worker;
  xrt_request *submitted; /* For the worker to run. */
  pthread_t worker;
  pthread_cond_t woken;

  xrt_staged_call call;
  xrt_threads *threads; /* NULL for one rank. */
  CUevent inputs_ready; /* On the caller's stream. */
  xrt_host_buffer outputs, sizes, whole, part, bounce;
  xrt_instance_rank ranks[];
} xrt_instance;

/* A failure may leave an instance, which is to be destroyed. */
xrt_status xrt_instance_create(xrt_runner *runner, xrt_replica *replica, xrt_instance **out_instance,
                               xrt_error *error);
void xrt_instance_destroy(xrt_instance *instance);

/* Makes the variant's contexts. */
xrt_status xrt_instance_load(xrt_instance *instance, const xrt_variant_entry *variant, xrt_error *error);
/* Leaves nothing for the first request of any variant to do. */
xrt_status xrt_instance_load_all(xrt_instance *instance, xrt_error *error);
/* Destroys the variant's contexts, as after collectives were aborted. */
void xrt_instance_unload(xrt_instance *instance, const xrt_variant_entry *variant);

/* Makes each rank's block and pinned memory large enough. Their contents are lost if they grow. */
xrt_status xrt_instance_reserve(xrt_instance *instance, size_t device_size, size_t pinned_size,
                                xrt_error *error);
xrt_status xrt_host_buffer_reserve(xrt_host_buffer *buffer, size_t size, xrt_error *error);

/* Runs a job for each rank at once, as launching for several from one thread can deadlock. */
static inline xrt_status xrt_instance_each_rank(xrt_instance *instance, xrt_job *job, void *object,
                                                xrt_error *error) {
  return instance->threads ? xrt_threads_run(instance->threads, job, object, error) : job(object, 0, error);
}
