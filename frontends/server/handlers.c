#include "handlers.h"

#include <xrt.h>

/* Legacy handlers expect these of the program that loads them. */
XRT_API void XlaCustomCallStatusSetSuccess(void *status);
XRT_API void XlaCustomCallStatusSetFailure(void *status, const char *text, size_t size);

void XlaCustomCallStatusSetSuccess(void *status) {
  xrt_legacy_status_set(status, NULL, 0);
}

void XlaCustomCallStatusSetFailure(void *status, const char *text, size_t size) {
  xrt_legacy_status_set(status, size ? text : "", size);
}

static void log_print(void *user, const char *line) {
  log_line("a model prints: %s", line);
}

bool handlers_load(const word_list *specifications, xrt_registry **out_registry, failure *why) {
  TRY_XRT(why, xrt_registry_create, out_registry);
  TRY_XRT(why, xrt_registry_set_printer, *out_registry, log_print, NULL);
  for (size_t i = 0; i < specifications->count; i++) {
    TRY_XRT(why, xrt_registry_add_library, *out_registry, specifications->words[i]);
  }
  return true;
}
