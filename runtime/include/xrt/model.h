/* Model folders, and the arrays that they store. */
#ifndef XRT_MODEL_H
#define XRT_MODEL_H

#include "program.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Models: functions that share weights. No GPU is needed. ---- */

/* A model folder, as xrt.export writes it, has functions, and a function has a program for each set of sizes.
 * Such a program is like any other, except that its weights are not among its inputs. xrt_executable_create
 * uploads those that the device does not have yet; all executables of a model share them, and the last one
 * to go frees them. */

/* It never changes, so threads can share it. */
typedef struct xrt_model xrt_model;

#define XRT_NO_BATCH_AXIS (-1)
#define XRT_MAX_SIZES 8

/* What fills an axis up to a variant's size. */
typedef enum xrt_padding {
  XRT_PADDING_NONE = 0, /* Padding could change the results, so a call must have an exported size. */
  XRT_PADDING_COPY = 1, /* Copies of the last real row. */
  XRT_PADDING_ZERO = 2
} xrt_padding;

/* A size in which a function's variants differ, such as "batch" or "length". */
typedef struct xrt_model_size {
  const char *name;
  /* Each output row along it depends only on its own input row, so requests can share a batch. */
  bool is_independent;
  xrt_padding padding;
  const char *reason; /* Why it is not independent; otherwise NULL. */
} xrt_model_size;

/* An input, an output or an array of state, as callers see it: whole, however it is sharded. */
typedef struct xrt_model_tensor {
  const char *name;
  xrt_type type;
  size_t rank;
  const int64_t *dimensions; /* -1 where it has a named size. */
  const int32_t *sizes;      /* For each dimension, its place in the function's sizes, or -1. */
  size_t position;           /* Of an input or output: its number in each variant's program. */
} xrt_model_tensor;

typedef struct xrt_model_variant {
  size_t batch_size;    /* The size named "batch"; 0 if the function has none. */
  xrt_program *program; /* The model's: do not destroy it. */
  const int64_t *sizes; /* For each of the function's sizes. */
} xrt_model_variant;

/* Its variants agree on their inputs and outputs, but for the named sizes. */
typedef struct xrt_model_function {
  const char *name;
  size_t variant_count;                     /* At least 1. */
  const xrt_model_variant *const *variants; /* By the rising product of their sizes. */
  const int32_t *input_batch_axes; /* For each input of a program, a dimension or XRT_NO_BATCH_AXIS. */
  const int32_t *output_batch_axes;
  size_t size_count;
  const xrt_model_size *const *sizes;
  int32_t batch; /* The place of "batch" among those, or -1. */
  /* What a call passes and gets. The programs also have the state, as inputs and outputs, and any tokens. */
  size_t input_count, output_count;
  const xrt_model_tensor *const *inputs, *const *outputs;
  bool has_state;
} xrt_model_function;

typedef struct xrt_model_info {
  size_t function_count; /* At least 1. */
  const char *manifest;  /* The text of model.json; NULL for a single executable. */
  size_t state_count;
  const xrt_model_tensor *const *state; /* Functions share the arrays that have one name. */
  /* The weight files are those that the folder was exported with, and no replacements. */
  bool has_exported_weights;
} xrt_model_info;

/* The bytes of a host array, given the function's named sizes; NULL will do if it has none. SIZE_MAX if the
 * number is too large. */
XRT_API size_t xrt_model_tensor_size(const xrt_model_tensor *tensor, const int64_t *sizes);

/* Opens a model folder, or an executable as a model of one function. Weights are read and checked when they
 * are uploaded, which fails if their file has been written to by then. */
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

/* Reads the whole file into memory, and checks every array in it. */
XRT_API XRT_CHECKED xrt_status xrt_safetensors_load(const char *path, xrt_safetensors **out_file,
                                                    xrt_error *error);
XRT_API void xrt_safetensors_destroy(xrt_safetensors *file);

/* Arrays are numbered in the order of their names. These return NULL for one that is not there. */
XRT_API const xrt_array *xrt_safetensors_get(const xrt_safetensors *file, size_t index);
XRT_API const xrt_array *xrt_safetensors_find(const xrt_safetensors *file, const char *name);

/* The format's name for a type, such as "BF16"; NULL if it has none for an element to a byte or more. */
XRT_API const char *xrt_safetensors_type_name(xrt_type type);

#ifdef __cplusplus
}
#endif

#endif
