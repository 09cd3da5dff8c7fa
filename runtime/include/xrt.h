/* xrt: loads an executable that XLA compiled for NVIDIA GPUs, and runs it.
 *
 *   bytes -> program -> executable -> context -> xrt_execute
 *            (no GPU)   (one device)  (one request at a time)
 *
 * Errors.    A call that can fail returns a status and, unless `error` is NULL, fills it in. A failed call
 *            leaves nothing to free. The library never aborts, exits or prints.
 * Ownership. An object keeps alive the objects that it was made from, so they can be destroyed in any
 *            order. Destructors accept NULL. Pointers returned by queries live as long as their object.
 * Threads.   Programs, devices and executables can be shared. A context takes one call at a time, from any
 *            thread. No call changes the caller's current CUDA context.
 * Growth.    Set an option struct's `struct_size` to its sizeof and zero the rest for the defaults; NULL
 *            means all defaults. Structs that the library returns may gain fields at their end.
 */
#ifndef XRT_H
#define XRT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define XRT_API __attribute__((visibility("default")))
#define XRT_CHECKED __attribute__((warn_unused_result))

#define XRT_VERSION_MAJOR 0
#define XRT_VERSION_MINOR 1
#define XRT_VERSION_PATCH 0

/* The version of the library in use, such as "0.1.0". */
XRT_API const char *xrt_version(void);

/* ---- Errors ---- */

typedef enum xrt_status {
  XRT_OK = 0,
  /* The same call will fail again. */
  XRT_INVALID_ARGUMENT = 1,
  XRT_IO_ERROR = 2,     /* A file cannot be read or written. */
  XRT_MALFORMED = 3,    /* A file is damaged, past a limit, or not what it should be. */
  XRT_UNSUPPORTED = 4,  /* The program needs something that this xrt lacks. */
  XRT_INCOMPATIBLE = 5, /* The program was compiled for another device. */
  XRT_UNAVAILABLE = 6,  /* The driver, a library or the device is missing or too old. */
  /* The request failed and its outputs are undefined. The objects are sound: retry. */
  XRT_OUT_OF_MEMORY = 7,
  XRT_BUSY = 8,          /* Another thread is using the context. */
  XRT_TIMEOUT = 9,       /* A deadline passed. */
  XRT_ABORTED = 10,      /* A loop limit, a check, an assertion or a handler stopped the request. */
  XRT_DEVICE_ERROR = 11, /* CUDA refused a call. If it does so again, load the executable anew. */
  /* A kernel faulted or the GPU failed. CUDA cannot recover within this process: restart it. */
  XRT_DEVICE_LOST = 12
} xrt_status;

/* Owned by the caller, so that reporting never allocates. Untouched by a call that succeeds. */
typedef struct xrt_error {
  xrt_status status;
  int32_t driver_code; /* The CUresult or library status behind the failure, or 0. */
  char message[1016];
} xrt_error;

/* The enumerator's name, such as "XRT_TIMEOUT". */
XRT_API const char *xrt_status_name(xrt_status status);

/* ---- Tensors ---- */

/* The numbers are XLA's. */
typedef enum xrt_type {
  XRT_TYPE_INVALID = 0,
  XRT_TYPE_PRED = 1,
  XRT_TYPE_S8 = 2,
  XRT_TYPE_S16 = 3,
  XRT_TYPE_S32 = 4,
  XRT_TYPE_S64 = 5,
  XRT_TYPE_U8 = 6,
  XRT_TYPE_U16 = 7,
  XRT_TYPE_U32 = 8,
  XRT_TYPE_U64 = 9,
  XRT_TYPE_F16 = 10,
  XRT_TYPE_F32 = 11,
  XRT_TYPE_F64 = 12,
  XRT_TYPE_C64 = 15,
  XRT_TYPE_BF16 = 16,
  XRT_TYPE_TOKEN = 17,
  XRT_TYPE_C128 = 18,
  XRT_TYPE_F8E5M2 = 19,
  XRT_TYPE_F8E4M3FN = 20,
  XRT_TYPE_S4 = 21,
  XRT_TYPE_U4 = 22,
  XRT_TYPE_F8E4M3B11FNUZ = 23,
  XRT_TYPE_F8E5M2FNUZ = 24,
  XRT_TYPE_F8E4M3FNUZ = 25,
  XRT_TYPE_S2 = 26,
  XRT_TYPE_U2 = 27,
  XRT_TYPE_F8E4M3 = 28,
  XRT_TYPE_F8E3M4 = 29,
  XRT_TYPE_S1 = 30,
  XRT_TYPE_U1 = 31,
  XRT_TYPE_F4E2M1FN = 32,
  XRT_TYPE_F8E8M0FNU = 33,
  XRT_TYPE_F6E3M2FN = 35,
  XRT_TYPE_F6E2M3FN = 36
} xrt_type;

/* XLA's name for the type, such as "f32"; NULL for a number that is no type. */
XRT_API const char *xrt_type_name(xrt_type type);
/* The bytes of one element in a host array, where types below 8 bits take a byte each. */
XRT_API size_t xrt_type_size(xrt_type type);

typedef enum xrt_memory {
  XRT_MEMORY_DEVICE = 0,
  XRT_MEMORY_PINNED_HOST = 1 /* Host memory that the device can address. */
} xrt_memory;

/* One input or output, as it lies in one device's memory. */
typedef struct xrt_tensor_info {
  const char *name; /* The compiled function's name for an input, else "arg0", ...; "out0", ... */
  xrt_type type;
  uint32_t element_bits; /* Below 8 if elements are packed, the first in a byte's low bits. */
  size_t rank;
  const int64_t *dimensions;
  const int64_t *minor_to_major; /* Dimensions from the fastest varying to the slowest. */
  size_t element_count;
  size_t size;       /* Bytes of its buffer. */
  size_t alignment;  /* Of its buffer's address. */
  xrt_memory memory; /* Where its buffer must be. */
  bool is_plain;     /* The buffer is a row-major host array byte for byte. If not, see xrt_tensor_pack. */
  int32_t alias;     /* For a donated input, the output that replaces it, and the reverse; otherwise -1. */
} xrt_tensor_info;

/* Convert on the host between a row-major `array` of element_count * xrt_type_size(type) bytes and the
 * `size` bytes that belong in the tensor's buffer. */
XRT_API void xrt_tensor_pack(const xrt_tensor_info *tensor, const void *array, void *out_bytes);
XRT_API void xrt_tensor_unpack(const xrt_tensor_info *tensor, const void *bytes, void *out_array);

/* ---- Programs: a decoded and validated executable. No GPU is needed. ---- */

typedef struct xrt_program xrt_program;
typedef struct xrt_registry xrt_registry;

typedef struct xrt_program_options {
  size_t struct_size;
  /* XLA adds fields that change results, so by default a thunk with an unknown field is refused. */
  bool allow_unknown_fields;
  /* Load a program that cannot run, to inspect it. Its `missing` says why it cannot. */
  bool allow_missing;
  /* The application's handlers, which the program copies. */
  const xrt_registry *registry;
} xrt_program_options;

typedef struct xrt_program_info {
  const char *name;
  const char *target; /* Such as "sm_90a". */
  int32_t compute_major, compute_minor;
  uint32_t replica_count, partition_count;
  size_t input_count, output_count;
  size_t thunk_count; /* Nested ones included. */
  /* Device memory: inputs and outputs for each request, constants for each executable, temporaries for
   * each context. Library workspaces depend on the device: xrt_executable_info has the full scratch. */
  size_t input_bytes, output_bytes, constant_bytes, temporary_bytes;
  size_t library_count;
  const char *const *libraries; /* What it needs beside the driver, such as "cuBLAS". */
  const char *missing;          /* NULL unless loaded with allow_missing. */
  /* Those that a model's program reads. Each device holds them once for all of the model's executables. */
  size_t weight_count, weight_bytes;
} xrt_program_info;

/* Thunks are numbered in program order, each before those nested in it. */
typedef struct xrt_thunk_info {
  const char *kind;       /* Such as "kernel" or "while". */
  const char *annotation; /* XLA's name for profilers, usually the HLO instruction. */
  const char *detail;     /* A line for people, such as a kernel's grid. */
  int64_t id;             /* XLA's id. */
  int64_t parent;         /* The number of the enclosing thunk, or -1. */
  size_t branch;          /* Which of the parent's sequences holds it; a loop's condition is 0, its body 1. */
  const char *host_reason;  /* Why the host waits for the device here, even in graph mode; or NULL. */
  const char *graph_reason; /* Why it runs between graphs; or NULL. */
  size_t dependency_count;
  const size_t *dependencies; /* The thunks that it directly follows in its graph. */
} xrt_thunk_info;

/* Reads any form in which JAX or XLA saves an executable. The file is mapped: replace it by renaming, not
 * by writing into it, while the program lives. */
XRT_API XRT_CHECKED xrt_status xrt_program_load(const char *path, const xrt_program_options *options,
                                                xrt_program **out_program, xrt_error *error);
/* The same from memory, which is copied. */
XRT_API XRT_CHECKED xrt_status xrt_program_load_bytes(const void *data, size_t size,
                                                      const xrt_program_options *options,
                                                      xrt_program **out_program, xrt_error *error);
XRT_API void xrt_program_destroy(xrt_program *program);

XRT_API const xrt_program_info *xrt_program_get_info(const xrt_program *program);
/* These return NULL for an index out of range. */
XRT_API const xrt_tensor_info *xrt_program_get_input(const xrt_program *program, size_t index);
XRT_API const xrt_tensor_info *xrt_program_get_output(const xrt_program *program, size_t index);
XRT_API const xrt_thunk_info *xrt_program_get_thunk(const xrt_program *program, size_t index);

/* ---- Devices: a GPU's primary context and the CUDA libraries. ---- */

typedef struct xrt_device xrt_device;

typedef enum xrt_backend {
  XRT_BACKEND_GPU = 0,      /* The libcuda.so.1 that the dynamic loader finds. */
  XRT_BACKEND_EMULATOR = 1, /* CUDA on the CPU. */
  XRT_BACKEND_AUTO = 2      /* The emulator if the machine has no driver or no GPU. */
} xrt_backend;

typedef struct xrt_device_options {
  size_t struct_size;
  xrt_backend backend;
  int32_t ordinal;
  /* Where libxrt_emulator.so is. By default beside libxrt, or for a static link in the program's ../lib,
   * and then wherever the dynamic loader looks. */
  const char *emulator_folder;
} xrt_device_options;

typedef struct xrt_device_info {
  const char *name;
  xrt_backend backend; /* Never XRT_BACKEND_AUTO. */
  int32_t ordinal;
  int32_t device_count; /* Of this backend, on this machine. */
  int32_t compute_major, compute_minor;
  int32_t driver_version; /* As CUDA counts: 12080 is 12.8. */
  size_t memory_bytes;
} xrt_device_info;

XRT_API XRT_CHECKED xrt_status xrt_device_open(const xrt_device_options *options, xrt_device **out_device,
                                               xrt_error *error);
XRT_API void xrt_device_destroy(xrt_device *device);
XRT_API const xrt_device_info *xrt_device_get_info(const xrt_device *device);

/* The same type as CUstream and cudaStream_t. NULL is CUDA's legacy default stream. */
typedef struct CUstream_st *xrt_stream;

/* An address that the device can use, from any allocator, and how many bytes lie there. A few of XLA's
 * kernels read, and ignore, up to 4 KiB past an array, so leave that much mapped, as xrt_buffer_allocate
 * does. */
typedef struct xrt_buffer {
  void *data;
  size_t size;
} xrt_buffer;

/* Helpers for programs that use no CUDA header. */
XRT_API XRT_CHECKED xrt_status xrt_stream_create(xrt_device *device, xrt_stream *out_stream,
                                                 xrt_error *error);
XRT_API void xrt_stream_destroy(xrt_device *device, xrt_stream stream);
XRT_API XRT_CHECKED xrt_status xrt_buffer_allocate(xrt_device *device, xrt_memory memory, size_t size,
                                                   xrt_buffer *out_buffer, xrt_error *error);
XRT_API void xrt_buffer_free(xrt_device *device, xrt_buffer buffer);
/* Copy `size` bytes after the work already on the stream, and return when they have arrived. */
XRT_API XRT_CHECKED xrt_status xrt_buffer_write(xrt_device *device, xrt_buffer buffer, const void *source,
                                                size_t size, xrt_stream stream, xrt_error *error);
XRT_API XRT_CHECKED xrt_status xrt_buffer_read(xrt_device *device, xrt_buffer buffer, void *destination,
                                               size_t size, xrt_stream stream, xrt_error *error);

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
  /* A data-dependent loop that goes on for longer ends the request with XRT_ABORTED. 0 means no limit. */
  uint64_t max_loop_iterations;
  /* For XLA's rng_seed thunk. 0 means a new random seed for each request. */
  uint64_t seed;
  /* The longest that xrt_execute waits at one place; XRT_FOREVER for no limit. 0 means a minute wherever a
   * peer or the application is involved, and no limit on the device's own work. */
  int64_t timeout_ms;
  /* How a program with collectives finds its other ranks; set one. See xrt_multi.h. */
  const struct xrt_unique_id *unique_id;
  struct ncclComm *communicator;
  /* Profiling and checks: xrt_observation bits, and how many records a request keeps; 0 means 100000. See
   * xrt_observe.h. */
  uint32_t observe, max_records;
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
/* Call it once the context's requests have finished. */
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
 * A context's requests share its scratch memory, so put them on one stream or wait between them.
 * If the stream is being captured, the work goes into that capture, with conditional nodes if it has
 * predicates. A program that needs the host is then refused before anything is enqueued. */
XRT_API XRT_CHECKED xrt_status xrt_execute(xrt_context *context, const xrt_buffer *inputs, size_t input_count,
                                           const xrt_buffer *outputs, size_t output_count, xrt_stream stream,
                                           xrt_error *error);

/* Waits for the stream of the context's last request, and reports what went wrong on the device. */
XRT_API XRT_CHECKED xrt_status xrt_wait(xrt_context *context, int64_t timeout_ms, xrt_error *error);

#ifdef __cplusplus
}
#endif

#endif
