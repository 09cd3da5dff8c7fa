/* A loaded model. */
#pragma once

#include <xrt.h>

#include "runtime/base/arena.h"

struct xrt_model {
  xrt_arena arena;
  xrt_model_info info;
  xrt_model_function *functions;
  xrt_program **programs; /* Of all variants. */
  size_t program_count;
};

/* Loads an executable as a function's next variant. `variants` has room for it. */
xrt_status xrt_model_add_variant(xrt_model *model, xrt_model_function *function,
                                 const xrt_model_variant **variants, size_t batch_size, const char *path,
                                 const xrt_program_options *options, xrt_error *error);

/* Fills an empty model from a folder's model.json and the files that it names. */
xrt_status xrt_model_read_folder(xrt_model *model, const char *folder, const xrt_program_options *options,
                                 xrt_error *error);
