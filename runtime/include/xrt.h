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
 *            means all defaults. Structs that the library returns may gain fields at their end, but for
 *            those that it passes in arrays.
 *
 * Most applications need nothing after the section on models.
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
  /* How a program with collectives finds its other ranks; set one. See "Several GPUs". */
  const struct xrt_unique_id *unique_id;
  struct ncclComm *communicator;
  /* Profiling and checks: xrt_observation bits, and how many records a request keeps; 0 means 100000. */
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

/* ---- Models: functions that share weights. No GPU is needed. ---- */

/* A model folder, as xrt.export writes it, has functions, and a function has a program for each batch size.
 * Such a program is like any other, except that its weights are not among its inputs. xrt_executable_create
 * uploads those that the device does not have yet; all executables of a model share them, and the last one
 * to go frees them. */

/* It never changes, so threads can share it. */
typedef struct xrt_model xrt_model;

#define XRT_NO_BATCH_AXIS (-1)

typedef struct xrt_model_variant {
  size_t batch_size;    /* 0 if the function has no batch axis, and so only this variant. */
  xrt_program *program; /* The model's: do not destroy it. */
} xrt_model_variant;

/* Its variants agree on their inputs and outputs, but for the size of each batch axis. */
typedef struct xrt_model_function {
  const char *name;
  size_t variant_count;                     /* At least 1. */
  const xrt_model_variant *const *variants; /* By rising batch size. */
  const int32_t *input_batch_axes;          /* For each input, a dimension or XRT_NO_BATCH_AXIS. */
  const int32_t *output_batch_axes;
} xrt_model_function;

typedef struct xrt_model_info {
  size_t function_count; /* At least 1. */
  const char *manifest;  /* The text of model.json; NULL for a single executable. */
} xrt_model_info;

/* Opens a model folder, or an executable as a model of one function. Its files are mapped: replace a folder
 * by renaming, not by writing into it, while the model or anything made from it lives. */
XRT_API XRT_CHECKED xrt_status xrt_model_load(const char *path, const xrt_program_options *options,
                                              xrt_model **out_model, xrt_error *error);
XRT_API void xrt_model_destroy(xrt_model *model);

XRT_API const xrt_model_info *xrt_model_get_info(const xrt_model *model);
/* NULL for an index out of range. */
XRT_API const xrt_model_function *xrt_model_get_function(const xrt_model *model, size_t index);

/* A NULL name means the only function. A failure lists those that there are. */
XRT_API XRT_CHECKED xrt_status xrt_model_find_function(const xrt_model *model, const char *name,
                                                       const xrt_model_function **out_function,
                                                       xrt_error *error);
/* The same for a function's program of exactly this batch size. 0 means the first. */
XRT_API XRT_CHECKED xrt_status xrt_model_find_program(const xrt_model *model, const char *name,
                                                      size_t batch_size, xrt_program **out_program,
                                                      xrt_error *error);

/* ---- Safetensors files: inputs and weights. ---- */

typedef struct xrt_safetensors xrt_safetensors;

/* A row-major array in host memory. */
typedef struct xrt_array {
  const char *name;
  xrt_type type; /* XRT_TYPE_INVALID for a type that xrt does not read. */
  size_t rank;
  const int64_t *dimensions;
  const void *data; /* Not always aligned to its type. */
  size_t size;      /* In bytes. */
} xrt_array;

/* Maps the file and checks every array in it. Like a program's, the file must not change while it is open. */
XRT_API XRT_CHECKED xrt_status xrt_safetensors_load(const char *path, xrt_safetensors **out_file,
                                                    xrt_error *error);
XRT_API void xrt_safetensors_destroy(xrt_safetensors *file);

/* Arrays are numbered in the order of their names. These return NULL for one that is not there. */
XRT_API const xrt_array *xrt_safetensors_get(const xrt_safetensors *file, size_t index);
XRT_API const xrt_array *xrt_safetensors_find(const xrt_safetensors *file, const char *name);

/* The format's name for a type, such as "BF16"; NULL if it has none for an element to a byte or more. */
XRT_API const char *xrt_safetensors_type_name(xrt_type type);

/* ---- Registries: handlers by name, for xrt_program_options. ---- */

/* Fill a registry from one thread; any number may then load programs with it. A later entry replaces an
 * earlier one of the same name. Functions and `user` pointers must outlive the programs. */
XRT_API XRT_CHECKED xrt_status xrt_registry_create(xrt_registry **out_registry, xrt_error *error);
XRT_API void xrt_registry_destroy(xrt_registry *registry);

/* Any function, cast to this type. */
typedef void (*xrt_function)(void);

typedef enum xrt_convention {
  XRT_CONVENTION_ANY = 0,    /* Whichever the program says. */
  XRT_CONVENTION_TYPED = 1,  /* XLA's typed FFI, as in jax.ffi. */
  XRT_CONVENTION_LEGACY = 2, /* API versions 1 to 3: f(stream, buffers, opaque, length, status). */
} xrt_convention;

typedef struct xrt_target {
  size_t struct_size;
  xrt_function execute;
  xrt_function instantiate, prepare, initialize; /* The typed FFI's optional stages. */
  xrt_convention convention;
  /* It enqueues the same work for the same addresses, so a graph can hold it. A typed handler can also say
   * so itself, with the trait kCmdBufferCompatible. */
  bool is_capturable;
} xrt_target;

/* Handles the custom calls to `name`, even if xrt has that target built in. */
XRT_API XRT_CHECKED xrt_status xrt_registry_add_target(xrt_registry *registry, const char *name,
                                                       const xrt_target *target, xrt_error *error);

/* The same from a shared library, which stays loaded, as "PATH:TARGET=SYMBOL". Any of ",instantiate=SYMBOL",
 * ",prepare=SYMBOL", ",initialize=SYMBOL" and ",capturable" may follow. The target "callback" or
 * "callback.N" binds an xrt_callback instead. */
XRT_API XRT_CHECKED xrt_status xrt_registry_add_library(xrt_registry *registry, const char *specification,
                                                        xrt_error *error);

/* Registers a typed handler's state type, given its XLA_FFI_TypeId and XLA_FFI_TypeInfo, as
 * jax.ffi.register_ffi_type does. The state of an unregistered type works, but is never deleted. */
XRT_API XRT_CHECKED xrt_status xrt_registry_add_type(xrt_registry *registry, void *type_id,
                                                     const void *type_info, xrt_error *error);

/* For a legacy handler that links no XlaCustomCallStatusSetFailure of its own. No message means success. */
XRT_API void xrt_legacy_status_set(void *status, const char *message, size_t length);

/* One call of a Python callback. Tokens are left out, and the arrays are aligned and have no names. */
typedef struct xrt_callback_call {
  uint64_t index; /* JAX's number for the callback, which `xrt inspect` shows. */
  size_t argument_count, result_count;
  const xrt_array *arguments;
  const xrt_array *results;
  void *const *result_data; /* Each result's `data`, to be filled in. */
} xrt_callback_call;

/* Runs inside xrt_execute, on its thread. To end the request with XRT_ABORTED, return false, after writing
 * a message to `error` if there is one to give. */
typedef bool xrt_callback(void *user, const xrt_callback_call *call, xrt_error *error);

#define XRT_EVERY_CALLBACK (-1)

/* Stands in for the function behind a jax.debug.print, pure_callback or io_callback. XRT_EVERY_CALLBACK
 * covers those that have no entry of their own. */
XRT_API XRT_CHECKED xrt_status xrt_registry_add_callback(xrt_registry *registry, int64_t index,
                                                         xrt_callback *callback, void *user,
                                                         xrt_error *error);

/* Gets each line of XLA's debug print, inside xrt_execute. Without a printer, nothing is printed or waited
 * for. A printer also takes the arguments of Python callbacks that have no results and no entry. */
typedef void xrt_printer(void *user, const char *line);
XRT_API XRT_CHECKED xrt_status xrt_registry_set_printer(xrt_registry *registry, xrt_printer *printer,
                                                        void *user, xrt_error *error);

/* ---- The host: computations, queues and channels. ---- */

/* Runs the host computation (jax.experimental.compute_on) of this name, which `xrt inspect` shows, in place
 * of xrt's evaluator. NULL covers those that have no entry of their own. The call's index is the thunk's
 * number. */
XRT_API XRT_CHECKED xrt_status xrt_registry_add_computation(xrt_registry *registry, const char *name,
                                                            xrt_callback *callback, void *user,
                                                            xrt_error *error);

/* The channel of a program's infeed and outfeed. Host sends and receives have their own numbers. */
#define XRT_CHANNEL_FEED (-1)

/* A context has a queue in each direction for each channel. An item is the bytes of one of the thunk's
 * buffers. Any thread may use the queues, also while xrt_execute runs; it waits on them for the context's
 * timeout_ms. A queue takes no more items while it holds 256 MiB. */
XRT_API XRT_CHECKED xrt_status xrt_context_push(xrt_context *context, int64_t channel, const void *data,
                                                size_t size, int64_t timeout_ms, xrt_error *error);
/* An item that is larger than `capacity` stays in the queue. `out_size` may be NULL, and is set even then. */
XRT_API XRT_CHECKED xrt_status xrt_context_pop(xrt_context *context, int64_t channel, void *data,
                                               size_t capacity, size_t *out_size, int64_t timeout_ms,
                                               xrt_error *error);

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

/* ---- Descriptions: as text, and as messages in XLA's and TensorFlow's schemas. ---- */

/* It does not depend on the objects that it describes. */
typedef struct xrt_description {
  const char *text;  /* Whole lines, with '?' for the control codes in names. */
  const void *proto; /* A binary protobuf message, of the type that each call names. */
  size_t proto_size;
} xrt_description;

XRT_API void xrt_description_destroy(xrt_description *description);

/* What JAX needs to compile for a GPU that it cannot see. Set either `preset` or `device`. */
typedef struct xrt_target_options {
  size_t struct_size;
  const char *preset; /* "a100", "h100", "h200", "b200" or "l4". */
  const xrt_device *device;
  /* The release that will compile, such as "0.12.1". From 0.10 it also gets the NVLinks, which allow
   * collective kernels, and from 0.12 CUB's version, which allows radix sorts. NULL gives what every release
   * accepts. */
  const char *jax_version;
} xrt_target_options;

/* A GpuTargetConfigProto. The text is the same message in protobuf's text format, as JAX takes it. */
XRT_API XRT_CHECKED xrt_status xrt_describe_target(const xrt_target_options *options,
                                                   xrt_description **out_description, xrt_error *error);

/* Every GPU of the device's backend, as a list: a message whose repeated field 1 is a DeviceAttributes. Their
 * global ids count up from `first_global_id`; if that is negative, they have none. */
XRT_API XRT_CHECKED xrt_status xrt_describe_devices(const xrt_device *device, int64_t first_global_id,
                                                    xrt_description **out_description, xrt_error *error);

/* Where a rank runs. */
typedef struct xrt_site {
  uint32_t process;
  int32_t ordinal;
  const char *machine; /* Only for the text; may be NULL. */
} xrt_site;

/* DTensor's MeshProto of replicas and partitions, as `process` sees it. Takes a site for each rank. */
XRT_API XRT_CHECKED xrt_status xrt_describe_mesh(const xrt_program *program, const xrt_site *sites,
                                                 size_t site_count, uint32_t process,
                                                 xrt_description **out_description, xrt_error *error);

/* A list of DTensor's LayoutProto: one for the whole array of each input, and then of each output. */
XRT_API XRT_CHECKED xrt_status xrt_describe_layouts(const xrt_program *program,
                                                    xrt_description **out_description, xrt_error *error);

/* A ThunkMetadataListProto, in the order of xrt_program_get_thunk. */
XRT_API XRT_CHECKED xrt_status xrt_describe_thunk_metadata(const xrt_program *program,
                                                           xrt_description **out_description,
                                                           xrt_error *error);

/* A ControlFlowContextDef: the program as a branch with no predicate, in which its loops and branches nest.
 * `max_loop_iterations` is as in xrt_context_options. */
XRT_API XRT_CHECKED xrt_status xrt_describe_control_flow(const xrt_program *program,
                                                         uint64_t max_loop_iterations,
                                                         xrt_description **out_description, xrt_error *error);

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
  XRT_OBSERVE_INFINITY = 1 << 4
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
