#include "runtime/device/library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/base/bytes.h"

static void *open_file(const char *path) {
  return dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
}

/* Writes "<folder of sibling>/<between><file>", and says whether that exists. */
static bool find_near(const char *sibling, const char *between, const char *file, char *out_path) {
  const char *slash = strrchr(sibling, '/');
  if (!slash) return false;
  int length = snprintf(out_path, PATH_MAX, "%.*s/%s%s", (int)(slash - sibling), sibling, between, file);
  return length < PATH_MAX && access(out_path, F_OK) == 0;
}

static void *open_emulator(const char *folder, const char *file) {
  char path[PATH_MAX];
  if (folder) {
    (void)snprintf(path, sizeof path, "%s/%s", folder, file);
    return open_file(path);
  }
  static const char anchor = 0;
  Dl_info self;
  if (dladdr(&anchor, &self) && self.dli_fname && find_near(self.dli_fname, "", file, path)) {
    return open_file(path);
  }
  char program[PATH_MAX] = "";
  bool is_beside_program = readlink("/proc/self/exe", program, sizeof program - 1) > 0 &&
                           find_near(program, "../lib/", file, path);
  return open_file(is_beside_program ? path : file);
}

static xrt_status open_library(const xrt_library *library, const xrt_library_source *source,
                               void **out_handle, xrt_error *error) {
  if (source->is_emulator) {
    *out_handle = open_emulator(source->emulator_folder, library->emulator_file);
    if (*out_handle) return XRT_OK;
    return xrt_fail(error, XRT_UNAVAILABLE, "cannot load the emulator's %s (%s); install it beside libxrt",
                    library->name, dlerror());
  }
  char first_reason[300] = "";
  for (size_t i = 0; i < XRT_COUNT(library->files) && library->files[i].name; i++) {
    if (library->files[i].driver_version > source->driver_version) continue;
    *out_handle = open_file(library->files[i].name);
    if (*out_handle) return XRT_OK;
    const char *reason = dlerror();
    if (!first_reason[0]) (void)snprintf(first_reason, sizeof first_reason, "%s", reason);
  }
  return xrt_fail(error, XRT_UNAVAILABLE,
                  "cannot load %s (%s); install version %s or later, or add its folder to LD_LIBRARY_PATH",
                  library->name, first_reason, library->version);
}

xrt_status xrt_library_open(const xrt_library *library, const xrt_library_source *source, void *out_table,
                            xrt_error *error) {
  void *handle = NULL;
  XRT_TRY(open_library(library, source, &handle, error));
  xrt_status status = XRT_OK;
  for (size_t i = 0; i < library->symbol_count && status == XRT_OK; i++) {
    void *address = dlsym(handle, library->symbols[i].name);
    memcpy((char *)out_table + i * sizeof address, &address, sizeof address);
    if (!address && library->symbols[i].is_required) {
      status = xrt_fail(error, XRT_UNAVAILABLE, "%s is too old: it lacks %s; install version %s or later",
                        library->name, library->symbols[i].name, library->version);
    }
  }
  dlclose(handle);
  return status;
}
