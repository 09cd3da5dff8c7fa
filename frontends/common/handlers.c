#include "frontends/common/handlers.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* If libxrt_legacy.so is not beside libxrt, only a handler that needs it fails, and names the symbol. */
static void offer_legacy_status(void) {
  Dl_info library;
  const char *slash = dladdr(xrt_version(), &library) ? strrchr(library.dli_fname, '/') : NULL;
  if (!slash) return;
  char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%.*s/libxrt_legacy.so", (int)(slash - library.dli_fname),
                 library.dli_fname);
  void *handle = dlopen(path, RTLD_NOW | RTLD_GLOBAL | RTLD_NODELETE);
  if (handle) (void)dlclose(handle);
}

xrt_status common_handlers_load(char *const *specifications, size_t count, xrt_printer *printer, void *user,
                                xrt_registry **out_registry, xrt_error *error) {
  xrt_registry *registry = NULL;
  xrt_status status = xrt_registry_create(&registry, error);
  if (status == XRT_OK && printer) status = xrt_registry_set_printer(registry, printer, user, error);
  if (count) offer_legacy_status();
  for (size_t i = 0; i < count && status == XRT_OK; i++) {
    status = xrt_registry_add_library(registry, specifications[i], error);
  }
  if (status == XRT_OK) {
    *out_registry = registry;
  } else {
    xrt_registry_destroy(registry);
  }
  return status;
}
