/* Model folders, as xrt.export writes them. The rules at the top of xrt.h hold here too.
 *
 * A model has functions, and a function has a program for each batch size. Such a program is like any other,
 * except that its weights are not among its inputs. xrt_executable_create uploads those that the device does
 * not have yet; all executables of a model share them, and the last one to go frees them.
 */
#ifndef XRT_MODEL_H
#define XRT_MODEL_H

#include <xrt.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Models: functions that share weights. No GPU is needed. ---- */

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

#ifdef __cplusplus
}
#endif

#endif
