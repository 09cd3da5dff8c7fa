/* Model folders, and the arrays that they store. */
#ifndef XRT_MODEL_H
#define XRT_MODEL_H

#include "program.h"

#ifdef __cplusplus
extern "C" {
#endif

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

#ifdef __cplusplus
}
#endif

#endif
