#include "runtime/device/library.h"

#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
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

/* One search for one file. */
typedef struct {
  const char *file;
  char reason[300]; /* Why the first copy that exists did not load; or else, why the loader found none. */
  bool has_found_copy;
} search;

static void *open_in(search *wanted, const char *folder, const char *subfolder) {
  char path[PATH_MAX];
  int length = snprintf(path, sizeof path, "%s%s/%s", folder, subfolder, wanted->file);
  if (length >= PATH_MAX || access(path, F_OK) != 0) return NULL;
  void *handle = open_file(path);
  if (!handle && !wanted->has_found_copy)
    (void)snprintf(wanted->reason, sizeof wanted->reason, "%s", dlerror());
  wanted->has_found_copy = true;
  return handle;
}

/* NVIDIA's wheels put their libraries in nvidia/NAME/lib. */
static void *open_in_wheels(search *wanted, const char *folder) {
  DIR *wheels = opendir(folder);
  if (!wheels) return NULL;
  void *handle = NULL;
  for (const struct dirent *entry; !handle && (entry = readdir(wheels));) {
    char subfolder[sizeof entry->d_name + sizeof "//lib"];
    (void)snprintf(subfolder, sizeof subfolder, "/%s/lib", entry->d_name);
    if (entry->d_name[0] != '.') handle = open_in(wanted, folder, subfolder);
  }
  (void)closedir(wheels);
  return handle;
}

static void *open_on_path(search *wanted, const char *path) {
  void *handle = NULL;
  while (!handle && path && *path) {
    size_t length = strcspn(path, ":");
    char folder[PATH_MAX];
    if (length && length < sizeof folder) {
      (void)snprintf(folder, sizeof folder, "%.*s", (int)length, path);
      handle = open_in(wanted, folder, "");
      if (!handle) handle = open_in_wheels(wanted, folder);
    }
    path += length + (path[length] == ':');
  }
  return handle;
}

static void *open_by_name(search *wanted) {
  void *handle = open_file(wanted->file);
  if (handle || wanted->has_found_copy) return handle;
  /* The loader's message starts with a path if it found a file, and with the bare name if not. */
  const char *reason = dlerror();
  wanted->has_found_copy = strncmp(reason, wanted->file, strlen(wanted->file)) != 0;
  if (wanted->has_found_copy || !wanted->reason[0])
    (void)snprintf(wanted->reason, sizeof wanted->reason, "%s", reason);
  return NULL;
}

static void *open_anywhere(search *wanted, const xrt_library_source *source) {
  /* A second copy beside JAX's or PyTorch's would bind to parts of the first. */
  void *handle = dlopen(wanted->file, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE | RTLD_NOLOAD);
  const char *toolkit = secure_getenv("CUDA_HOME");
  if (!handle) {
    handle =
        open_on_path(wanted, source->library_path ? source->library_path : secure_getenv("XRT_LIBRARY_PATH"));
  }
  if (!handle) handle = open_by_name(wanted);
  /* A toolkit that nobody named must not hide a broken installation. */
  if (handle || wanted->has_found_copy) return handle;
  if (toolkit && *toolkit) handle = open_in(wanted, toolkit, "/lib64");
  return handle ? handle : open_in(wanted, "/usr/local/cuda", "/lib64");
}

const xrt_library xrt_nvrtc_library = {
    .name = "NVRTC",
    .version = "12.0",
    .files = {{"libnvrtc.so.13", 13000}, {"libnvrtc.so.12"}},
};

/* NVRTC opens its builtins by name, and in its wheel does not look beside itself. Loading both lets them be
 * found by name. Only engines that compile need them, so it is no error if they are missing. */
static void load_nvrtc(const xrt_library_source *source) {
  void *nvrtc = NULL;
  if (xrt_library_find(&xrt_nvrtc_library, source, &nvrtc, &(xrt_error){0}) != XRT_OK) return;
  int (*get_version)(int *major, int *minor);
  *(void **)&get_version = dlsym(nvrtc, "nvrtcVersion");
  int major, minor;
  Dl_info where;
  if (get_version && get_version(&major, &minor) == 0 && dladdr(*(void **)&get_version, &where)) {
    char file[64], path[PATH_MAX];
    (void)snprintf(file, sizeof file, "libnvrtc-builtins.so.%d.%d", major, minor);
    void *builtins = find_near(where.dli_fname, "", file, path) ? open_file(path) : NULL;
    if (builtins) dlclose(builtins);
  }
  dlclose(nvrtc);
}

xrt_status xrt_library_find(const xrt_library *library, const xrt_library_source *source, void **out_handle,
                            xrt_error *error) {
  if (source->is_emulator) {
    *out_handle = open_emulator(source->emulator_folder, library->emulator_file);
    if (*out_handle) return XRT_OK;
    return xrt_fail(error, XRT_UNAVAILABLE,
                    "cannot load the emulator's %s (%s); add it with `pip install "
                    "xrt_runtime_emulator-*.whl`, or install it beside libxrt",
                    library->name, dlerror());
  }
  if (library->uses_nvrtc) load_nvrtc(source);
  search wanted = {0};
  for (size_t i = 0; i < XRT_COUNT(library->files) && library->files[i].name; i++) {
    if (library->files[i].driver_version > source->driver_version) continue;
    wanted.file = library->files[i].name;
    *out_handle = library->is_driver ? open_by_name(&wanted) : open_anywhere(&wanted, source);
    if (*out_handle) return XRT_OK;
  }
  return xrt_fail(error, XRT_UNAVAILABLE,
                  "cannot load %s (%s); install version %s or later, or add its folder to %s", library->name,
                  wanted.reason, library->version,
                  library->is_driver ? "LD_LIBRARY_PATH" : "XRT_LIBRARY_PATH or LD_LIBRARY_PATH");
}

xrt_status xrt_library_open(const xrt_library *library, const xrt_library_source *source, void *out_table,
                            xrt_error *error) {
  void *handle = NULL;
  XRT_TRY(xrt_library_find(library, source, &handle, error));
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
