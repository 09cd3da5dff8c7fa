/* xrt's own kernels. The build turns each kernels/NAME.cu into `const xrt_builtin xrt_kernels_NAME`. */
#pragma once

#include "runtime/device/scope.h"

typedef struct {
  int architecture; /* 90 for sm_90; 0 for PTX, which comes last and suits any GPU from sm_80. */
  size_t size;
  xrt_bytes compressed; /* With zstd. */
} xrt_builtin_image;

typedef struct {
  const xrt_builtin_image *images;
  size_t image_count;
} xrt_builtin;

/* Loads the module into the scope on first use. */
xrt_status xrt_builtin_function(xrt_scope *scope, const xrt_builtin *builtin, const char *name,
                                CUfunction *out_function, xrt_error *error);
