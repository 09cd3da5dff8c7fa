/* Running one program on buffers and streams that the caller manages. */
#ifndef XRT_EXECUTE_H
#define XRT_EXECUTE_H

#include "device.h"
#include "program.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Executables: a program's kernels, constants and library plans on one device. ---- */

typedef struct xrt_executable xrt_executable;

typedef enum xrt_mode {
  XRT_MODE_AUTO = 0,  /* Graphs, except where a single launch is cheaper. */
  XRT_MODE_GRAPH = 1, /* Replay CUDA graphs wherever CUDA allows. */
  XRT_MODE_STREAM = 2 /* Launch thunk by thunk. */
} xrt_mode;

typedef struct xrt_executable_options {
  size_t struct_size;
  xrt_mode mode;
  /* Which part of a program for several devices this device runs. */
  uint32_t replica, partition;
  /* If set, time the cuBLASLt and cuDNN candidates on the device and keep the winners in this file. */
  const char *tuning_cache;
  /* Told of the bytes of a model's weights that have been uploaded, if any must be. It must not call xrt. */
  void (*progress)(void *user, size_t done, size_t total);
  void *progress_user;
} xrt_executable_options;

typedef struct xrt_executable_info {
  size_t scratch_bytes; /* Device memory that each context needs. */
  size_t scratch_alignment;
  size_t module_count;
} xrt_executable_info;

XRT_API XRT_CHECKED xrt_status xrt_executable_create(xrt_device *device, xrt_program *program,
                                                     const xrt_executable_options *options,
                                                     xrt_executable **out_executable, xrt_error *error);
XRT_API void xrt_executable_destroy(xrt_executable *executable);
XRT_API const xrt_executable_info *xrt_executable_get_info(const xrt_executable *executable);

/* ---- Contexts: the scratch memory and graphs of one request at a time. ---- */

typedef struct xrt_context xrt_context;

#define XRT_FOREVER (-1)

typedef struct xrt_context_options {
  size_t struct_size;
  /* Device memory to use instead of allocating. It holds nothing between requests. */
  xrt_buffer scratch;
  /* How many sets of buffers keep a graph of their own. 0 means 16. */
  uint32_t max_buffer_sets;
  /* A data-dependent loop that goes on for longer ends the request with XRT_ABORTED. 0 means no limit. With a
   * limit, a request with such a loop first waits for the context's previous one. */
  uint64_t max_loop_iterations;
  /* For XLA's rng_seed thunk. 0 means a new random seed for each request. */
  uint64_t seed;
  /* The longest that xrt_execute, or xrt_wait with XRT_FOREVER, goes on before it stops the request with
   * XRT_TIMEOUT. An item that passes through a queue restarts it. XRT_FOREVER means no limit. 0 means a
   * minute where xrt_execute waits for a peer or the application, ten where xrt_wait waits for collectives
   * and no loop, and otherwise no limit. */
  int64_t timeout_ms;
  /* How a program with collectives finds its other ranks; set one. See "Several GPUs". */
  const struct xrt_unique_id *unique_id;
  struct ncclComm *communicator;
  /* Profiling and checks: xrt_observation bits, and how many records a request keeps; 0 means 100000. */
  uint32_t observe, max_records;
  /* Launch cuBLAS and other libraries between graphs, instead of capturing their calls into them. While any
   * stream is being captured, CUDA refuses cudaDeviceSynchronize on every thread. */
  bool never_captures;
} xrt_context_options;

typedef struct xrt_context_statistics {
  uint64_t executions;
  uint64_t graph_launches;
  uint64_t graph_builds;
  uint64_t node_updates;
  uint64_t host_waits;  /* Times that xrt_execute waited for the device. */
  const char *fallback; /* Why this driver runs less in graphs than the program allows; or NULL. */
} xrt_context_statistics;

XRT_API XRT_CHECKED xrt_status xrt_context_create(xrt_executable *executable,
                                                  const xrt_context_options *options,
                                                  xrt_context **out_context, xrt_error *error);
/* Cancels the requests that have not finished, and waits for them. */
XRT_API void xrt_context_destroy(xrt_context *context);
XRT_API const xrt_context_statistics *xrt_context_get_statistics(const xrt_context *context);

/* Checks a set of buffers and builds its graphs now, so that no request has to. Runs nothing. */
XRT_API XRT_CHECKED xrt_status xrt_context_bind(xrt_context *context, const xrt_buffer *inputs,
                                                size_t input_count, const xrt_buffer *outputs,
                                                size_t output_count, xrt_error *error);

/* Enqueues one request on the stream and returns; it waits only where a thunk has a host_reason, or in
 * stream mode for a loop's or branch's predicate. On buffers that it knows, it neither allocates nor locks.
 *
 * Inputs are never written, with one exception: to donate an input that has an alias, pass the same
 * buffer as that output, and it is updated in place. No other output may overlap anything.
 *
 * A context's requests share its scratch memory, so they run in the order of the calls, on any streams.
 * If the stream is being captured, the work goes into that capture, with conditional nodes if it has
 * predicates. A program that needs the host is then refused before anything is enqueued. */
XRT_API XRT_CHECKED xrt_status xrt_execute(xrt_context *context, const xrt_buffer *inputs, size_t input_count,
                                           const xrt_buffer *outputs, size_t output_count, xrt_stream stream,
                                           xrt_error *error);

/* Waits for the stream of the context's last request, and gives that request's status. With a timeout it only
 * looks: XRT_TIMEOUT then means that the request goes on. */
XRT_API XRT_CHECKED xrt_status xrt_wait(xrt_context *context, int64_t timeout_ms, xrt_error *error);

/* Ends the loops and waits of the requests under way, which then give XRT_CANCELLED. Later requests run as
 * usual, unless collectives had to be aborted. Any thread, or a signal handler, may call it at any time. */
XRT_API void xrt_context_cancel(xrt_context *context);

/* ---- Profiling and checks, thunk by thunk. ---- */

/* Set `observe` in xrt_context_options. Such a context launches thunk by thunk whatever its executable's
 * mode, may allocate during a request, and cannot join a capture. Other contexts pay nothing.
 */
typedef enum xrt_observation {
  XRT_OBSERVE_TIMELINE = 1 << 0, /* The device's clock before and after each thunk. */
  XRT_OBSERVE_NVTX = 1 << 1,     /* A range around each thunk's launch, in the NVTX domain "xrt". */
  /* These three wait for each thunk, and first zero the scratch memory and the outputs that are no inputs. */
  XRT_OBSERVE_CHECKSUMS = 1 << 2,
  /* xrt_wait gives XRT_ABORTED and names the first thunk that wrote one. The request still runs to its end.
   */
  XRT_OBSERVE_NAN = 1 << 3,
  XRT_OBSERVE_INFINITY = 1 << 4,
  /* With XRT_OBSERVE_CHECKSUMS: each thunk that a graph can hold runs as a graph of its own. Comparing with a
   * context that lacks this bit finds the thunk that a driver's graphs get wrong. */
  XRT_OBSERVE_GRAPHS = 1 << 5
} xrt_observation;

/* One run of a thunk. */
typedef struct xrt_thunk_record {
  /* For xrt_program_get_thunk. Numbers past the program's are copies that xrt adds for its signature. */
  size_t thunk;
  const char *kind, *annotation;
  int64_t iteration; /* Of the innermost loop around it, or -1. */
  uint32_t stream;   /* 0 is the request's; the others are the context's side streams. */
  /* In a timeline: microseconds from the start of the first thunk. */
  double start_us, duration_us;
  /* Among checksums: of the buffers that the thunk writes, workspaces apart. */
  uint64_t checksum;
} xrt_thunk_record;

typedef struct xrt_thunk_records {
  size_t count;
  const xrt_thunk_record *const *records; /* In the order of launch. */
  uint64_t dropped;                       /* How many more came after `max_records`. */
} xrt_thunk_records;

/* Of the last request, once xrt_wait has seen it end; valid until the next. NULL if not observed. */
XRT_API const xrt_thunk_records *xrt_context_get_timeline(const xrt_context *context);
XRT_API const xrt_thunk_records *xrt_context_get_checksums(const xrt_context *context);

#ifdef __cplusplus
}
#endif

#endif
