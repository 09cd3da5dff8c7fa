/* One of Triton's models, which is one function of a folder, and its instances. */
#pragma once

#include "frontends/triton/backend.h"
#include "serving/sequences.h"

/* A runner and its GPUs. The instances of a sharded model share one, since its GPUs must agree on one order
 * of collectives. */
typedef struct replica {
  LIST_ENTRY(replica) link;
  xrt_runner *runner;
  int32_t first_gpu;
  size_t users;
} replica;

typedef struct served_model {
  shared_state *backend;
  json_t *config;
  xrt_model *model;
  const xrt_model_function *function;
  serving_options options;
  size_t rank_count;
  bool merges, has_loops;

  pthread_mutex_t lock;
  LIST_HEAD(, replica) replicas;
} served_model;

/* Triton uses it on one thread at a time. */
typedef struct served_instance {
  triton_instance *handle;
  served_model *model;
  replica *replica;
  sequence_table *sequences;
  int32_t gpu;      /* Tensors on this one are used where they lie. -1 if there is none. */
  int64_t row_time; /* The longest that a row has taken lately. */
} served_instance;
