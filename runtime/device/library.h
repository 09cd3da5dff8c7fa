/* CUDA's libraries as tables of functions, filled with dlopen when first needed.
 *
 * A library lists its functions once, as a macro of X(name, XRT_REQUIRED or XRT_OPTIONAL) rows. Names go
 * through NVIDIA's headers, so `cuMemAlloc` has the type, and finds the symbol, of `cuMemAlloc_v2`. */
#pragma once

#include "runtime/base/error.h"

enum { XRT_OPTIONAL, XRT_REQUIRED };

typedef struct {
  const char *name;
  bool is_required;
} xrt_symbol;

/* Expand a list into the table's members, and into its array of xrt_symbol. */
#define XRT_FUNCTION_MEMBER(name, need) __typeof__(name) *(name);
#define XRT_FUNCTION_SYMBOL(name, need) {XRT_SYMBOL_TEXT(name), need},
#define XRT_SYMBOL_TEXT(name) #name

typedef struct {
  const char *name;    /* For people: "cuBLAS". */
  const char *version; /* The oldest that has every required function: "12.0". */
  /* Tried in order, but for those built for a newer CUDA than the driver's. */
  struct {
    const char *name;
    int driver_version;
  } files[2];
  const char *emulator_file;
  const xrt_symbol *symbols;
  size_t symbol_count;
  bool is_driver;  /* Only the dynamic loader knows the one that matches the kernel's module. */
  bool uses_nvrtc; /* It opens NVRTC by name, to compile kernels. */
} xrt_library;

/* Each is defined beside its list of functions. */
extern const xrt_library xrt_cublas_library, xrt_cublas_lt_library, xrt_cudnn_library, xrt_cufft_library,
    xrt_cusolver_library, xrt_nccl_library, xrt_nvrtc_library;

/* Where a device's libraries come from. */
typedef struct {
  bool is_emulator;
  const char *emulator_folder; /* NULL for the default places. */
  const char *library_path;    /* As in xrt_device_options. */
  int driver_version;
} xrt_library_source;

/* Gives a handle for dlsym and dlclose. */
xrt_status xrt_library_find(const xrt_library *library, const xrt_library_source *source, void **out_handle,
                            xrt_error *error);

/* Fills a table of symbol_count pointers. The library stays loaded for the life of the process, because
 * CUDA's libraries run threads and exit handlers of their own. */
xrt_status xrt_library_open(const xrt_library *library, const xrt_library_source *source, void *out_table,
                            xrt_error *error);
