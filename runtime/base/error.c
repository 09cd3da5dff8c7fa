#include "runtime/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Messages quote names from files, which must not reach a terminal or a log as control codes. */
static void mask_control_codes(char *text) {
  for (; *text; text++) {
    if ((unsigned char)*text < ' ' || *text == 0x7f) *text = '?';
  }
}

void xrt_error_set(xrt_error *error, xrt_status status, const char *format, ...) {
  /* The arguments may point into the old message. */
  char message[sizeof error->message];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  mask_control_codes(message);
  error->status = status;
  error->driver_code = 0;
  memcpy(error->message, message, strlen(message) + 1);
}

void xrt_error_prefix(xrt_error *error, const char *format, ...) {
  char prefix[sizeof error->message / 3];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(prefix, sizeof prefix, format, arguments);
  va_end(arguments);
  int32_t driver_code = error->driver_code;
  xrt_error_set(error, error->status, "%s: %s", prefix, error->message);
  error->driver_code = driver_code;
}

const char *xrt_status_name(xrt_status status) {
#define NAME(value) [value] = #value
  static const char *const names[] = {
      NAME(XRT_OK),          NAME(XRT_INVALID_ARGUMENT), NAME(XRT_IO_ERROR),    NAME(XRT_MALFORMED),
      NAME(XRT_UNSUPPORTED), NAME(XRT_INCOMPATIBLE),     NAME(XRT_UNAVAILABLE), NAME(XRT_OUT_OF_MEMORY),
      NAME(XRT_BUSY),        NAME(XRT_TIMEOUT),          NAME(XRT_ABORTED),     NAME(XRT_DEVICE_ERROR),
      NAME(XRT_DEVICE_LOST), NAME(XRT_CANCELLED),
  };
#undef NAME
  return (size_t)status < sizeof names / sizeof *names ? names[status] : "unknown status";
}
