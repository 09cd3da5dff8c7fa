/* Modules and their functions. */
#ifndef XRT_EMULATOR_DRIVER_MODULE_H
#define XRT_EMULATOR_DRIVER_MODULE_H

#include "emulator/driver/allocations.h"
#include "emulator/ptx/ptx.h"

struct CUfunc_st {
  handle_header handle;
  CUmodule module;
  ptx_kernel *code; /* NULL if it was loaded with computing off */
  ptx_kernel_info info;
  uint32_t max_threads;
  uint32_t static_shared_bytes;
  _Atomic uint32_t max_dynamic_shared_bytes;
  bool prepared;
  bool launches_dependents;
  bool allows_large_clusters;
  int shared_memory_carveout;
};

typedef struct {
  char *name;
  size_t size;
  allocation *memory;
} module_variable;

struct CUmod_st {
  handle_header handle;
  int references; /* the caller's, and one for each launch or graph node */
  bool unloaded;
  ptx_module *code;
  CUfunction *functions; /* sorted by name */
  size_t function_count;
  module_variable *variables;
  size_t variable_count;
};

void module_release(CUmodule module);

/* How many of its blocks fit on one multiprocessor. */
int function_resident_blocks(CUfunction function, int threads, size_t dynamic_bytes);

/* The CUDA error for a failure of the interpreter, with its message as the detail. */
CUresult fail_from_ptx(ptx_status status, const ptx_error *error);

#endif
