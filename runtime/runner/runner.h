/* A runner is replicas of a model, a replica has instances, and an instance runs one request at a time on
 * each of its ranks. */
#pragma once

#include <pthread.h>

#include "runtime/base/clock.h"
#include "runtime/model/model.h"

/* Where a variant's tensors lie while they are staged. A block of pinned memory mirrors one of device memory,
 * so that neighbours cross in one copy. */
typedef struct {
  const xrt_sharding **shardings; /* By slot: the program's inputs, and then its outputs. */
  size_t *offsets; /* Likewise. XRT_IN_STATE for an array that is used where the state has it. */
  size_t device_size, pinned_size;
  size_t rank_count; /* Of this process, from the replica's first. */
  bool has_collectives;
  const struct xrt_direct_layout *direct; /* NULL if a call always needs staging. */
} xrt_staging_layout;

#define XRT_IN_STATE SIZE_MAX

/* One copy of the model's weights, on as many devices as it has ranks. */
typedef struct {
  xrt_device **devices;
  struct xrt_instance *idle; /* Guarded by the runner's lock. */
  size_t state_count;        /* Likewise. */

  pthread_mutex_t load_lock;
  xrt_executable **executables; /* By variant, and then by rank. Guarded by `load_lock`. */

  xrt_buffer *initial_state; /* By rank, and then by kind of memory: the arrays that do not start as zeros. */
  xrt_stream *state_streams; /* By rank. */
} xrt_replica;

/* Where an array of state lies in a state's memory, and in a replica's initial state. */
typedef struct {
  size_t offset, initial_offset;
} xrt_state_offsets;

enum { XRT_MEMORY_KINDS = 2 };

struct xrt_runner {
  xrt_references references; /* Held by its states and by the handles of its requests. */
  xrt_arena arena;
  xrt_runner_info info;
  xrt_model *model;
  const xrt_model_function *only_function; /* NULL if all are loaded. */
  xrt_runner_options options;
  xrt_executable_options executable_options;
  xrt_context_options context_options;
  uint32_t first_rank;
  size_t slot_count; /* The most of any function. */

  xrt_device **devices;
  size_t device_count;
  xrt_staging_layout *layouts; /* By variant. */
  xrt_state_offsets *state_offsets;
  size_t state_sizes[XRT_MEMORY_KINDS];
  xrt_replica *replicas;
  struct xrt_instance **instances; /* By replica. */

  pthread_mutex_t lock;   /* Guards what follows, and the states' and requests' progress. */
  pthread_cond_t changed; /* An instance is idle, a request has ended, or a state's turn has passed on. */
  size_t next_replica;
  struct xrt_request *free_requests;
  bool is_closed;
};

static inline bool xrt_runner_loads(const xrt_runner *runner, const xrt_function_entry *function) {
  return !runner->only_function || runner->only_function == &function->info;
}

void xrt_runner_release(xrt_runner *runner);

/* The replica's executables of a variant, by rank, which are made on first use. */
xrt_status xrt_replica_load(const xrt_runner *runner, xrt_replica *replica, const xrt_variant_entry *variant,
                            xrt_executable *const **out_executables, xrt_error *error);

/* Says which rank failed, if the program has several. */
xrt_status xrt_blame_rank(const xrt_runner *runner, const xrt_variant_entry *variant, size_t rank,
                          xrt_status status, xrt_error *error);
