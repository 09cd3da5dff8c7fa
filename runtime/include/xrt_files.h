/* Reading safetensors files. The rules at the top of xrt.h hold here too. */
#ifndef XRT_FILES_H
#define XRT_FILES_H

#include <xrt.h>

#ifdef __cplusplus
extern "C" {
#endif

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
