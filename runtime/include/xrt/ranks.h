/* Programs for several GPUs. */
#ifndef XRT_RANKS_H
#define XRT_RANKS_H

#include "execute.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Several GPUs. A program for one needs nothing here. ---- */

/* A sharded program runs once on each of replica_count * partition_count devices, its ranks. A rank's number
 * is replica * partition_count + partition. Each rank has an executable and a context of its own, and all run
 * the same requests in the same order and mode.
 *
 * Several GPUs in one process: an xrt_team does all of that.
 *
 * One GPU in each process: set `replica` and `partition` in xrt_executable_options, and in
 * xrt_context_options either `unique_id` or `communicator`. The latter is the caller's ncclComm_t of all the
 * ranks, in any order; xrt splits its own from it during xrt_context_create, and never aborts it.
 * xrt_context_create returns once every rank has called it, or after `timeout_ms`.
 *
 * When a rank is late or dead, xrt_wait gives the others XRT_TIMEOUT and aborts their communicators. Those
 * contexts then refuse requests: every rank makes a new one, with a new id. Executables stay usable.
 */

/* ---- Shardings: how whole arrays are laid over the ranks. No GPU is needed. ---- */

typedef struct xrt_placement {
  uint32_t rank_count;
  const int64_t *device_ids; /* For each rank, the device that the compiler was told of. */
  bool needs_connection;     /* The program has collectives. */
} xrt_placement;

/* The partitions, arranged as an array. */
typedef struct xrt_mesh {
  size_t axis_count;
  const char *const *axis_names; /* NULL unless the file has names, as it does from JAX 0.12. */
  const int64_t *axis_sizes;
  const uint32_t *partitions; /* Row-major. */
} xrt_mesh;

/* The parts differ along the axis, but are no slices of one array: they are manual, or partial sums. */
#define XRT_STACKED (-1)

/* A mesh axis, or a factor of one, along which the parts differ. */
typedef struct xrt_split {
  size_t axis;
  int64_t size;
  int32_t dimension; /* Of the part; or XRT_STACKED. */
} xrt_split;

/* A whole array is cut into equal tiles, and each rank holds one: its part. If the program has several
 * replicas, or stacked splits, the whole array has one more dimension, the first, that counts those. */
typedef struct xrt_sharding {
  const xrt_tensor_info *part;  /* As from xrt_program_get_input or xrt_program_get_output. */
  const xrt_tensor_info *whole; /* `part` itself, if there is one tile. */
  const int64_t *tile_counts;   /* Along each dimension of the whole. */
  size_t tile_count;
  uint32_t rank_count;
  const uint32_t *tiles;   /* For each rank, its tile, counted row-major. */
  const uint32_t *holders; /* For each tile, a rank from which to take a result. */
  const xrt_mesh *mesh;
  size_t split_count;
  const xrt_split *splits; /* By dimension, and within one from major to minor. */
} xrt_sharding;

XRT_API const xrt_placement *xrt_program_get_placement(const xrt_program *program);
/* These return NULL for an index out of range. */
XRT_API const xrt_sharding *xrt_program_get_input_sharding(const xrt_program *program, size_t index);
XRT_API const xrt_sharding *xrt_program_get_output_sharding(const xrt_program *program, size_t index);

/* Copy a rank's part out of, or into, the whole. Both are row-major host arrays, as for xrt_tensor_pack. */
XRT_API XRT_CHECKED xrt_status xrt_sharding_split(const xrt_sharding *sharding, uint32_t rank,
                                                  const void *whole, void *out_part, xrt_error *error);
XRT_API XRT_CHECKED xrt_status xrt_sharding_join(const xrt_sharding *sharding, uint32_t rank,
                                                 const void *part, void *whole, xrt_error *error);

/* ---- Connecting processes ---- */

/* The same bytes as an ncclUniqueId. It serves for one context on each rank. */
typedef struct xrt_unique_id {
  char bytes[128];
} xrt_unique_id;

/* One process calls this, and passes the id to the others by its launcher's means, such as MPI_Bcast. */
XRT_API XRT_CHECKED xrt_status xrt_unique_id_create(xrt_device *device, xrt_unique_id *out_id,
                                                    xrt_error *error);

/* ---- Teams: the ranks of one process, each with an executable, a context and a thread. ---- */

/* It takes one call at a time. */
typedef struct xrt_team xrt_team;

/* The devices run consecutive ranks, from the one that `executable_options` names. If other processes run
 * the rest, `context_options` has the unique id. */
XRT_API XRT_CHECKED xrt_status xrt_team_create(xrt_device *const *devices, size_t device_count,
                                               xrt_program *program,
                                               const xrt_executable_options *executable_options,
                                               const xrt_context_options *context_options,
                                               xrt_team **out_team, xrt_error *error);
XRT_API void xrt_team_destroy(xrt_team *team);

/* The context of devices[index], which the team owns; NULL if there is none. */
XRT_API xrt_context *xrt_team_get_context(const xrt_team *team, size_t index);

/* xrt_execute's arguments for one device. */
typedef struct xrt_team_request {
  const xrt_buffer *inputs;
  size_t input_count;
  const xrt_buffer *outputs;
  size_t output_count;
  xrt_stream stream;
} xrt_team_request;

/* Takes a request for each device. If the buffers of any are refused, none runs. After any other failure,
 * call xrt_team_reconnect. */
XRT_API XRT_CHECKED xrt_status xrt_team_execute(xrt_team *team, const xrt_team_request *requests,
                                                size_t request_count, xrt_error *error);
XRT_API XRT_CHECKED xrt_status xrt_team_wait(xrt_team *team, int64_t timeout_ms, xrt_error *error);

/* Replaces the contexts, as after a timeout. The id may be NULL if the team has every rank. */
XRT_API XRT_CHECKED xrt_status xrt_team_reconnect(xrt_team *team, const xrt_unique_id *id, xrt_error *error);

#ifdef __cplusplus
}
#endif

#endif
