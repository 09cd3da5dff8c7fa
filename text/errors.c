#include "text/errors.h"

#include <stdarg.h>
#include <stdio.h>

bool language_fail(xrt_error *error, xrt_status status, const char *format, ...) {
  /* An argument may be the error's own message. */
  xrt_error made = {.status = status};
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(made.message, sizeof made.message, format, arguments);
  va_end(arguments);
  *error = made;
  return false;
}

bool language_fail_for_memory(xrt_error *error) {
  return language_fail(error, XRT_OUT_OF_MEMORY, "out of host memory");
}
