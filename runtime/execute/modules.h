/* A program's modules on a device, each loaded when first needed. The executables of a model share those
 * that have the same code. */
#pragma once

#include "runtime/execute/executable.h"
#include "runtime/weights/cache.h"

typedef struct {
  xrt_executable *executable;
  xrt_arena *arena; /* Lives while the executable is being made. */
  xrt_error *error;
  bool cubins_fit;
  struct xrt_loaded_module *loaded;
  xrt_cache_hold *hold;   /* NULL if none is to be shared. */
  xrt_cache_block *block; /* For the shared ones that this executable loads. */
} xrt_modules;

/* Fails if the program's code cannot run on the device in either form. */
xrt_status xrt_modules_open(xrt_modules *modules, xrt_executable *executable, xrt_cache_hold *hold,
                            xrt_arena *arena, xrt_error *error);
xrt_status xrt_modules_function(xrt_modules *modules, uint32_t module, const char *name,
                                CUfunction *out_function);
/* A variable of the executable's own module. Its address is 0 if there is none of that name. */
xrt_status xrt_modules_global(xrt_modules *modules, const char *name, CUdeviceptr *out_address,
                              size_t *out_size);
