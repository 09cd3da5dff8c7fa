#include "frontends/cli/execution/handlers.h"

#include <stdio.h>

#include "frontends/cli/base/pool.h"

/* The command exports these two, for legacy handlers that leave them to their host. */
XRT_API void XlaCustomCallStatusSetFailure(void *status, const char *message, size_t length);
XRT_API void XlaCustomCallStatusSetSuccess(void *status);

void XlaCustomCallStatusSetFailure(void *status, const char *message, size_t length) {
  xrt_legacy_status_set(status, length ? message : "", length);
}

void XlaCustomCallStatusSetSuccess(void *status) {
  xrt_legacy_status_set(status, NULL, 0);
}

static void print_line(void *user, const char *line) {
  (void)fprintf(stderr, "%s\n", line);
}

static void destroy_registry(void *registry) {
  xrt_registry_destroy(registry);
}

bool handlers_load(char *const *specifications, size_t count, xrt_registry **out_registry) {
  TRY_XRT(xrt_registry_create, out_registry);
  pool_adopt(*out_registry, destroy_registry);
  TRY_XRT(xrt_registry_set_printer, *out_registry, print_line, NULL);
  for (size_t i = 0; i < count; i++) TRY_XRT(xrt_registry_add_library, *out_registry, specifications[i]);
  return true;
}
