#include "runtime/diagnose/libraries.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/base/bytes.h"

extern const xrt_library xrt_cusparse_library, xrt_lapack_library;

enum { MAJOR, MINOR, PATCH, PART_COUNT };

/* None of these needs a GPU. */
static void ask_property(void *function, int version[PART_COUNT]) {
  for (int part = 0; part < PART_COUNT; part++) (void)((int (*)(int, int *))function)(part, &version[part]);
}

static void ask_nccl(void *function, int version[PART_COUNT]) {
  int code = 0;
  (void)((int (*)(int *))function)(&code);
  version[MAJOR] = code / 10000;
  version[MINOR] = code / 100 % 100;
  version[PATCH] = code % 100;
}

static void ask_nvrtc(void *function, int version[PART_COUNT]) {
  (void)((int (*)(int *, int *))function)(&version[MAJOR], &version[MINOR]);
}

typedef struct {
  const xrt_library *library;
  const char *symbol;
  void (*ask)(void *function, int version[PART_COUNT]);
  const char *use;
  bool is_rarely_used;
} entry;

static const entry entries[] = {
    {&xrt_cublas_library, "cublasGetProperty", ask_property, "matrix products"},
    {&xrt_cublas_lt_library, "cublasLtGetProperty", ask_property, "matrix products"},
    {&xrt_cudnn_library, "cudnnGetProperty", ask_property, "convolutions and cuDNN's attention"},
    {&xrt_cufft_library, "cufftGetProperty", ask_property, "Fourier transforms"},
    {&xrt_cusolver_library, "cusolverGetProperty", ask_property, "linear algebra"},
    {&xrt_nccl_library, "ncclGetVersion", ask_nccl, "collectives"},
    {&xrt_nvrtc_library, "nvrtcVersion", ask_nvrtc, "cuDNN's norms and FP8"},
    {&xrt_cusparse_library, "cusparseGetProperty", ask_property, "tridiagonal solves", true},
    {&xrt_lapack_library, NULL, NULL, "the linear algebra that JAX leaves to the host", true},
};

const char *xrt_file_of(const void *address, char *out_path) {
  Dl_info where;
  return address && dladdr(address, &where) && realpath(where.dli_fname, out_path) ? out_path
                                                                                   : "an unknown file";
}

static const char *find_lacking(const xrt_library *library, void *handle) {
  for (size_t i = 0; i < library->symbol_count; i++) {
    if (library->symbols[i].is_required && !dlsym(handle, library->symbols[i].name))
      return library->symbols[i].name;
  }
  return NULL;
}

static bool report_library(const xrt_report *report, const entry *listed, const xrt_library_source *source) {
  const xrt_library *library = listed->library;
  void *handle;
  xrt_error error;
  if (xrt_library_find(library, source, &handle, &error) != XRT_OK) {
    if (listed->is_rarely_used) {
      xrt_report_line(report, "  %-10snot found, and needed only for %s", library->name, listed->use);
    } else {
      xrt_report_line(report, "  %-10sMISSING, and needed for %s: %s", library->name, listed->use,
                      error.message);
    }
    return listed->is_rarely_used;
  }
  int version[PART_COUNT] = {0};
  void *function = listed->symbol ? dlsym(handle, listed->symbol) : NULL;
  if (function) listed->ask(function, version);
  void *any = function || !library->symbol_count ? function : dlsym(handle, library->symbols[0].name);
  char number[48], path[PATH_MAX];
  (void)snprintf(number, sizeof number, "%d.%d.%d", version[MAJOR], version[MINOR], version[PATCH]);
  xrt_report_line(report, "  %-10s%-9s %s", library->name, function ? number : "-", xrt_file_of(any, path));
  const char *lacking = find_lacking(library, handle);
  if (lacking) {
    xrt_report_line(report, "  %-10sTOO OLD: it lacks %s; install version %s or later", "", lacking,
                    library->version);
  }
  dlclose(handle);
  return !lacking;
}

void xrt_report_libraries(const xrt_report *report, const xrt_library_source *source) {
  bool has_all = true;
  for (size_t i = 0; i < XRT_COUNT(entries); i++) {
    if (entries[i].library->emulator_file || !source->is_emulator)
      has_all &= report_library(report, &entries[i], source);
  }
  if (has_all || source->is_emulator) return;
  xrt_report_line(
      report,
      "  A model needs only the libraries that `xrt inspect` lists. `pip install \"jax[cuda%d]\"` installs "
      "all of them, as wheels that xrt's Python package and its commands find.",
      source->driver_version >= 13000 ? 13 : 12);
}
