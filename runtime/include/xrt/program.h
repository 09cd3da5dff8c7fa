/* Loading an executable, and what can be asked of it. */
#ifndef XRT_PROGRAM_H
#define XRT_PROGRAM_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Programs: a decoded and validated executable. No GPU is needed. ---- */

typedef struct xrt_program xrt_program;
typedef struct xrt_registry xrt_registry;

/* What the passes do to the program that graphs run. Stream mode always runs the program as it was read. */
typedef enum xrt_rewriting {
  XRT_REWRITE_DEFAULT = 0,
  XRT_REWRITE_NONE = 1,
  XRT_REWRITE_NO_HOISTING = 2, /* Runs nothing at load, so the device holds the weights as they are stored. */
  XRT_REWRITE_HOIST_ALL = 3    /* Also keeps results that are larger than their weights, as from int4. */
} xrt_rewriting;

typedef struct xrt_program_options {
  size_t struct_size;
  /* XLA adds fields that change results, so by default a thunk with an unknown field is refused. */
  bool allow_unknown_fields;
  /* Load a program that cannot run, to inspect it. Its `missing` says why it cannot. */
  bool allow_missing;
  /* The application's handlers, which the program copies. */
  const xrt_registry *registry;
  xrt_rewriting rewriting;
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
  /* After the passes: the weights that requests still read with what was computed from the others, and the
   * temporaries. */
  size_t rewritten_weight_bytes, rewritten_temporary_bytes;
  size_t pass_count;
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
  const size_t *dependencies; /* The earlier thunks that it directly follows in its graph. */
  const char *rewrite; /* What the passes did with it, such as "unrolled"; NULL if it runs as it was read. */
} xrt_thunk_info;

/* What a pass did, and what a request costs afterwards. The first entry is the program as it was read. A
 * data-dependent loop counts as one iteration, and a conditional as its costliest branch. */
typedef struct xrt_pass_info {
  const char *name;
  const char *summary;
  uint64_t operations; /* Kernels, copies, fills and library calls. */
  uint64_t bytes;      /* Of device memory that those read and write, workspaces apart. */
} xrt_pass_info;

/* Reads any form in which JAX or XLA saves an executable. */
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
XRT_API const xrt_pass_info *xrt_program_get_pass(const xrt_program *program, size_t index);

#ifdef __cplusplus
}
#endif

#endif
