/* Running a model's functions by name, on arrays in host or device memory. Most applications need no more.
 *
 * A runner picks the variant, stages the arrays, and holds state. Any number of threads can use one. */
#ifndef XRT_RUNNER_H
#define XRT_RUNNER_H

#include "model.h"
#include "ranks.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Runners: a model on one or more GPUs. ---- */

typedef struct xrt_runner xrt_runner;

typedef struct xrt_runner_options {
  size_t struct_size;
  /* Without `devices`, the runner opens as many GPUs as the model has ranks, from this one's ordinal on. */
  const xrt_device_options *device_options;
  /* One for each rank. A multiple of that number makes replicas, and a request takes any that is free. */
  xrt_device *const *devices;
  size_t device_count;
  /* How many requests each replica has in flight. Each instance has scratch memory, which all functions and
   * variants share. With two, one request's copies overlap another's work. 0 means 1, and a model with
   * collectives always has 1. */
  uint32_t instance_count;
  /* Load only this function. */
  const char *function;
  /* Load each variant when it is first called, and not now. */
  bool is_lazy;
  /* Handlers, the mode, tuning, progress and limits. The runner supplies the scratch memory. */
  const xrt_program_options *program_options; /* Only for xrt_runner_open. */
  const xrt_executable_options *executable_options;
  const xrt_context_options *context_options;
  /* Set this if other processes run some of the ranks; `devices` then run consecutive ranks, from the one
   * that `executable_options` names. Every process is asked at the same points, and must leave in `id` what
   * the process of rank 0 found there. A call then gets only the tiles of an output whose holders are its own
   * ranks; the rest is left as it was, or zeroed. */
  bool (*broadcast_id)(void *user, xrt_unique_id *id, xrt_error *error);
  void *broadcast_user;
} xrt_runner_options;

/* Opens a model folder or an executable. With no options it runs on the first GPUs. */
XRT_API XRT_CHECKED xrt_status xrt_runner_open(const char *path, const xrt_runner_options *options,
                                               xrt_runner **out_runner, xrt_error *error);
/* The same for a model that is loaded already. */
XRT_API XRT_CHECKED xrt_status xrt_runner_create(xrt_model *model, const xrt_runner_options *options,
                                                 xrt_runner **out_runner, xrt_error *error);
/* Cancels the requests under way, and waits for them. No other thread may be calling the runner. */
XRT_API void xrt_runner_destroy(xrt_runner *runner);

typedef struct xrt_runner_info {
  const xrt_model *model;
  size_t replica_count, rank_count; /* The ranks are this process's. */
  size_t instance_count;            /* Over all replicas. */
  xrt_device *const *devices;       /* By replica, and then by rank. */
} xrt_runner_info;

XRT_API const xrt_runner_info *xrt_runner_get_info(const xrt_runner *runner);

/* The context that runs a variant, for its statistics, records and queues. It is loaded if need be. */
XRT_API XRT_CHECKED xrt_status xrt_runner_get_context(xrt_runner *runner, const xrt_model_variant *variant,
                                                      size_t instance, size_t rank, xrt_context **out_context,
                                                      xrt_error *error);

/* ---- Calls ---- */

typedef struct xrt_state xrt_state;
typedef struct xrt_request xrt_request;

/* A whole, row-major array, in which types below 8 bits take a byte each. Only `data` and `size` must be set.
 * An output whose data is NULL is not fetched. */
typedef struct xrt_value {
  void *data;
  size_t size; /* In bytes. An output may have more than it needs. */
  /* Of an input. Without them, `size` must tell the one named size that is still unknown. */
  const int64_t *dimensions;
  size_t rank;
  xrt_type type;     /* If set, it is checked. */
  bool is_on_device; /* Then it is used where it lies, unless it must be padded, packed or split. */
} xrt_value;

/* Told that a request has ended, on one of the runner's threads. `error` is NULL on success. It must not wait
 * for the runner, so it may only poll, cancel, release and submit; the last gives XRT_BUSY if no instance is
 * free. */
typedef void xrt_completion(void *user, const xrt_error *error);

typedef struct xrt_call {
  size_t struct_size;
  const char *function; /* NULL means the only one. */
  /* In the order of xrt_model_function. Inputs are never written, unless one on the device is also given as
   * the output that is its alias. */
  const xrt_value *inputs;
  size_t input_count;
  const xrt_value *outputs;
  size_t output_count;
  xrt_state *state; /* For a function that has state. */
  /* The request is stopped with XRT_TIMEOUT when it has taken this long. 0 means no limit. */
  int64_t timeout_ms;
  /* Arrays on the device are used after the work that is already on this stream. */
  xrt_stream stream;
  /* Only for a submitted request. */
  xrt_completion *on_completion;
  void *user;
  /* Only for a call that runs on this thread: another thread, or a signal handler, cancels it by setting
   * this. */
  const volatile bool *is_cancelled;
  /* For each of the function's named sizes, its value, or 0 to take it from the inputs. May be NULL. */
  const int64_t *sizes;
  /* For profilers: called with `user` just before and just after the first rank's program is put on `stream`,
   * on the thread that does so. */
  void (*on_enqueue)(void *user, xrt_stream stream, bool is_done);
} xrt_call;

/* Runs a call on this thread, and returns when its outputs are there. A warm call allocates nothing. */
XRT_API XRT_CHECKED xrt_status xrt_runner_run(xrt_runner *runner, const xrt_call *call, xrt_error *error);
/* Runs several calls as one batch. Their function's batch size must be independent. They must agree on the
 * inputs that have no batch axis, and on the sizes that cannot be padded. The first call's deadline, stream,
 * completion and cancelling stand for all. */
XRT_API XRT_CHECKED xrt_status xrt_runner_run_batch(xrt_runner *runner, const xrt_call *calls,
                                                    size_t call_count, xrt_error *error);

/* Checks a call's function, inputs and their values, as running it would, and ignores the rest. Gives the
 * call's value of each of the function's named sizes, which tell the outputs' shapes, and the variant that
 * would run. Either result may be NULL. */
XRT_API XRT_CHECKED xrt_status xrt_runner_check(const xrt_runner *runner, const xrt_call *call,
                                                int64_t out_sizes[XRT_MAX_SIZES],
                                                const xrt_model_variant **out_variant, xrt_error *error);

/* ---- Requests: calls that run while the caller goes on. ---- */

/* Starts a call, or a batch of them, first waiting for a free instance. Host inputs have been read when it
 * returns. Outputs, device inputs and the state must stay until the request has ended; the structs need not.
 * `out_request` may be NULL if the call has `on_completion`. */
XRT_API XRT_CHECKED xrt_status xrt_runner_submit(xrt_runner *runner, const xrt_call *calls, size_t call_count,
                                                 xrt_request **out_request, xrt_error *error);

/* Whether the request has ended. */
XRT_API bool xrt_request_poll(const xrt_request *request);
/* Gives the request's own status, as often as it is asked. If it has not ended in `timeout_ms`, the result is
 * XRT_BUSY and the request goes on. */
XRT_API XRT_CHECKED xrt_status xrt_request_wait(xrt_request *request, int64_t timeout_ms, xrt_error *error);
/* Ends the request soon with XRT_CANCELLED, unless it finishes first. One that is already queued on the
 * device behind its state's earlier requests ends after those. Safe in a signal handler. */
XRT_API void xrt_request_cancel(xrt_request *request);
/* Gives the handle back to the runner's pool. A request that is under way goes on. */
XRT_API void xrt_request_release(xrt_request *request);

/* ---- State: arrays that stay on the device from call to call. ---- */

/* A state has all of the model's state arrays, starts with their exported values, and lives on one replica.
 * Its calls run in the order in which they were made. If one fails or is cancelled after it has started,
 * calls and reads that need the arrays which it was writing give XRT_ABORTED, until those are reset, copied
 * to or written. */
XRT_API XRT_CHECKED xrt_status xrt_state_create(xrt_runner *runner, xrt_state **out_state, xrt_error *error);
/* This and the calls below first wait for the state's requests. */
XRT_API void xrt_state_destroy(xrt_state *state);
XRT_API XRT_CHECKED xrt_status xrt_state_reset(xrt_state *state, xrt_error *error);
/* Both states must be of one runner. */
XRT_API XRT_CHECKED xrt_status xrt_state_copy(xrt_state *to, xrt_state *from, xrt_error *error);
/* One array, by its name in xrt_model_info, as a whole and row-major host array of exactly `size` bytes. */
XRT_API XRT_CHECKED xrt_status xrt_state_read(xrt_state *state, const char *name, void *data, size_t size,
                                              xrt_error *error);
XRT_API XRT_CHECKED xrt_status xrt_state_write(xrt_state *state, const char *name, const void *data,
                                               size_t size, xrt_error *error);

#ifdef __cplusplus
}
#endif

#endif
