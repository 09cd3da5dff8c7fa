/* Handlers named as "PATH:TARGET=SYMBOL[,OPTION...]". */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/base/options.h"
#include "runtime/registry/registry.h"

static xrt_status find_function(void *library, const char *symbol, xrt_function *out_function,
                                xrt_error *error) {
  void *address = dlsym(library, symbol);
  memcpy((void *)out_function, (const void *)&address, sizeof address);
  if (address) return XRT_OK;
  return xrt_fail(error, XRT_INVALID_ARGUMENT,
                  "the library does not export \"%s\"; define it with XLA_FFI_DEFINE_HANDLER_SYMBOL or "
                  "extern \"C\", and with default visibility",
                  symbol);
}

static xrt_status read_option(void *library, char *option, xrt_target *target, xrt_error *error) {
  const char *name = strsep(&option, "=");
  if (!option && strcmp(name, "capturable") == 0) {
    target->is_capturable = true;
    return XRT_OK;
  }
  xrt_function *stage = strcmp(name, "instantiate") == 0  ? &target->instantiate
                        : strcmp(name, "prepare") == 0    ? &target->prepare
                        : strcmp(name, "initialize") == 0 ? &target->initialize
                                                          : NULL;
  if (stage && option) return find_function(library, option, stage, error);
  return xrt_fail(error, XRT_INVALID_ARGUMENT,
                  "\"%s\" is not instantiate=SYMBOL, prepare=SYMBOL, initialize=SYMBOL or capturable", name);
}

/* `which` is a function's name or a callback's number. */
static xrt_status add_callback(xrt_registry *registry, const char *which, xrt_callback *callback,
                               xrt_error *error) {
  if (!which[0] || which[strspn(which, "0123456789")]) {
    return xrt_registry_add_function(registry, which, callback, NULL, error);
  }
  errno = 0;
  int64_t index = strtoll(which, NULL, 10);
  if (errno) return xrt_fail(error, XRT_INVALID_ARGUMENT, "%.40s is not the index of a callback", which);
  return xrt_registry_add_callback(registry, index, callback, NULL, error);
}

static xrt_status add_symbols(xrt_registry *registry, void *library, char *words, xrt_error *error) {
  const char *name = strsep(&words, "=");
  xrt_target target = {.struct_size = sizeof target};
  XRT_TRY(find_function(library, strsep(&words, ","), &target.execute, error));
  static const char prefix[] = "callback.";
  bool is_every_callback = strcmp(name, "callback") == 0;
  if (is_every_callback || strncmp(name, prefix, sizeof prefix - 1) == 0) {
    xrt_callback *callback = (xrt_callback *)target.execute;
    if (words) return xrt_fail(error, XRT_INVALID_ARGUMENT, "a callback takes no options");
    if (is_every_callback)
      return xrt_registry_add_callback(registry, XRT_EVERY_CALLBACK, callback, NULL, error);
    return add_callback(registry, name + sizeof prefix - 1, callback, error);
  }
  while (words) XRT_TRY(read_option(library, strsep(&words, ","), &target, error));
  return xrt_registry_add_target(registry, name, &target, error);
}

static xrt_status add_library(xrt_registry *registry, char *path, xrt_error *error) {
  /* Folders may have a colon or an equals sign in their names, and targets a colon. */
  char *file = strrchr(path, '/');
  char *colon = strchr(file ? file : path, ':');
  if (!colon || colon == path || !strchr(colon, '=')) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "write it as PATH:TARGET=SYMBOL");
  }
  *colon = '\0';
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!library) return xrt_fail(error, XRT_IO_ERROR, "%s", dlerror());
  xrt_status status = add_symbols(registry, library, colon + 1, error);
  dlclose(library);
  return status;
}

xrt_status xrt_registry_add_library(xrt_registry *registry, const char *specification, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(registry, error);
  XRT_REQUIRE(specification, error);
  /* A bare file name means the one in the current folder, where dlopen does not look. */
  char *path;
  const char *folder = strchr(specification, '/') || specification[0] == ':' ? "" : "./";
  if (asprintf(&path, "%s%s", folder, specification) < 0) return xrt_fail_memory(error);
  xrt_status status = add_library(registry, path, error);
  free(path);
  if (status != XRT_OK) xrt_error_prefix(error, "handler %s", specification);
  return status;
}
