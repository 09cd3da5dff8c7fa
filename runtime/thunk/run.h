/* Enqueuing a thunk. The same code serves streams and graphs: xrt_run_launch, copy and fill go to the stream,
 * add a node or update one, as the runtime needs. Given the same addresses, a thunk must enqueue the same
 * work each time, unless it has XRT_THUNK_PER_LAUNCH or a graph_reason. */
#pragma once

#include "runtime/base/clock.h"
#include "runtime/device/driver.h"
#include "runtime/ir/thunk.h"

/* One loop around the current thunk. */
typedef struct xrt_loop {
  uint64_t iteration;  /* If the host drives it. */
  CUdeviceptr counter; /* If it is a conditional node, the uint64 that counts its iterations; otherwise 0. */
  const struct xrt_loop *outer;
} xrt_loop;

struct xrt_run {
  const xrt_driver *cuda;
  xrt_error *error;
  CUstream stream;
  const xrt_loop *loop; /* The innermost, or NULL. */
  const xrt_context_options *options;
  const xrt_executable_options *executable_options;
  /* False while a graph is being built or moved to other buffers: nothing enqueued now will run as it is,
   * so a thunk with XRT_THUNK_PER_LAUNCH must not advance its counters. */
  bool is_launching;
  uint64_t request; /* Differs for each xrt_execute of a context. */

  /* For the functions below. */
  CUdeviceptr *bases;
  void *const *loaded;
  void *const *prepared;
  struct xrt_recorder *recorder;
  const xrt_thunk *rewritten; /* The thunk being enqueued, if its operands may have moved. */
  uint32_t stream_index;
};

static inline CUdeviceptr xrt_address(const xrt_run *run, xrt_slice slice) {
  if (run->rewritten) slice = xrt_thunk_locate(run->rewritten, slice);
  return run->bases[slice.allocation] + slice.offset;
}

static inline const void *xrt_loaded(const xrt_run *run, const xrt_thunk *thunk) {
  return run->loaded[thunk->index];
}

static inline void *xrt_prepared(const xrt_run *run, const xrt_thunk *thunk) {
  return run->prepared[thunk->index];
}

static inline void xrt_run_place_view(xrt_run *run, xrt_slice view, CUdeviceptr address) {
  run->bases[view.allocation] = address;
}

/* The memory reserved with xrt_load_workspace, aligned to 256 bytes. Other thunks overwrite it. */
CUdeviceptr xrt_run_workspace(const xrt_run *run);

/* The request's seed, never 0. */
uint64_t xrt_run_seed(xrt_run *run);

/* ---- Work ---- */

/* A place in a launch's values that holds the address of a slice. */
typedef struct {
  xrt_slice slice;
  size_t at;
} xrt_relocation;

typedef struct {
  CUfunction function;
  unsigned grid[3], block[3];
  unsigned cluster[3]; /* Zeros for none. */
  unsigned shared_bytes;
  bool overlaps_previous; /* Compiled for programmatic dependent launch. */
  void **parameters;      /* Each points into `values`. */
  xrt_bytes values;
  /* Optional, for a launch that is all of its thunk's work, and depends on addresses only through these. A
   * graph then follows moved buffers without enqueuing the thunk again. */
  const xrt_relocation *relocations;
  size_t relocation_count, parameter_count;
} xrt_launch;

xrt_status xrt_run_launch(xrt_run *run, const xrt_launch *launch);

/* The halves of xrt_run_launch while nothing is recorded, for a thunk that does the first only once. */
typedef struct {
  CUlaunchConfig config;
  CUlaunchAttribute attributes[2];
} xrt_launch_config;

void xrt_launch_configure(const xrt_launch *launch, xrt_launch_config *out);

static inline xrt_status xrt_launch_on_stream(xrt_run *run, const xrt_launch *launch,
                                              xrt_launch_config *prepared) {
  prepared->config.hStream = run->stream;
  return XRT_CUDA(run->cuda, run->error, cuLaunchKernelEx, &prepared->config, launch->function,
                  launch->parameters, NULL);
}

/* Launches one of xrt's kernels, which take a single struct. */
xrt_status xrt_run_builtin(xrt_run *run, CUfunction function, unsigned blocks, unsigned threads,
                           const void *argument, size_t size);

typedef enum { XRT_DEVICE_TO_DEVICE, XRT_DEVICE_TO_HOST, XRT_HOST_TO_DEVICE, XRT_HOST_TO_HOST } xrt_direction;

/* Host memory must be pinned. Copying nothing, or onto the source itself, enqueues nothing. */
xrt_status xrt_run_copy(xrt_run *run, xrt_direction direction, CUdeviceptr to, CUdeviceptr from, size_t size);
/* Stores `count` elements of 1 or 4 bytes. */
xrt_status xrt_run_fill(xrt_run *run, CUdeviceptr to, uint32_t value, unsigned element_size, size_t count);

static inline xrt_status xrt_enqueue_nothing(xrt_run *run, const xrt_thunk *thunk) {
  return XRT_OK;
}

xrt_status xrt_run_sequence(xrt_run *run, const xrt_sequence *sequence);

/* ---- The host: for thunks with a host_reason, and control thunks that are not being recorded ---- */

/* How long a context waits for a peer or the application. */
static inline int64_t xrt_peer_timeout_ms(const xrt_context_options *options) {
  enum { DEFAULT_TIMEOUT_MS = 60000 };
  return options->timeout_ms ? options->timeout_ms : DEFAULT_TIMEOUT_MS;
}

/* When a wait for a peer or the application that starts now must end. It passes at once if the request is
 * cancelled; fail with XRT_TIMEOUT either way, and the runtime tells the two apart. */
xrt_deadline xrt_run_deadline(const xrt_run *run);
/* The application has given or taken an item, so the context's timeout starts again. */
void xrt_run_restart_timeout(xrt_run *run);
bool xrt_run_is_cancelled(const xrt_run *run);
/* A loop that the host drives calls this before each iteration. It fails once the request must stop. */
xrt_status xrt_run_next_iteration(xrt_run *run);
/* Waits for run->stream, unless the request must stop first. */
xrt_status xrt_run_synchronize(xrt_run *run);
/* Waits likewise for an event, while later work on the stream goes on. */
xrt_status xrt_run_synchronize_event(xrt_run *run, CUevent event);
/* Waits likewise for a value of up to 8 bytes. */
xrt_status xrt_run_read(xrt_run *run, CUdeviceptr from, size_t size, void *out_value);
/* For a watcher that must abort a library: destroys the context's graphs, which are rebuilt when needed. */
void xrt_run_drop_graphs(xrt_run *run);

/* ---- Side streams. With graphs everything is on one stream, and these do nothing. ---- */

/* Moves the run to another stream, and returns the one that it was on. */
uint32_t xrt_run_switch(xrt_run *run, uint32_t stream_index);
/* Makes later work on `stream_index` wait for the work so far on `other`. */
xrt_status xrt_run_follow(xrt_run *run, uint32_t stream_index, uint32_t other);
CUstream xrt_run_stream_at(const xrt_run *run, uint32_t stream_index);
/* Record and wait for one of the program's events, on run->stream. */
xrt_status xrt_run_record_event(xrt_run *run, uint32_t event);
xrt_status xrt_run_wait_event(xrt_run *run, uint32_t event);

/* ---- Conditional nodes, for control thunks while xrt_run_is_recording ---- */

static inline bool xrt_run_is_recording(const xrt_run *run) {
  return run->recorder != NULL;
}

/* The context's xrt_loop_signals, in pinned memory. */
CUdeviceptr xrt_run_loop_signals(const xrt_run *run);
/* The failure of a loop that has reached max_loop_iterations. */
xrt_status xrt_fail_loop_limit(const xrt_context_options *options, xrt_error *error);

/* A condition, which a kernel must set before each entry to the node that uses it. */
xrt_status xrt_run_condition(xrt_run *run, CUgraphConditionalHandle *out_condition);

/* Adds the node, and calls `body` to enqueue the contents of each of its bodies. */
typedef xrt_status xrt_body_function(xrt_run *run, const xrt_thunk *thunk, size_t index,
                                     CUgraphConditionalHandle condition);
xrt_status xrt_run_conditional(xrt_run *run, const xrt_thunk *thunk, CUgraphConditionalHandle condition,
                               CUgraphConditionalNodeType type, size_t body_count, xrt_body_function *body);
