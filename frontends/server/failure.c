#include "failure.h"

#include <jansson.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

static atomic_bool is_device_lost;

bool is_utf8(const char *text) {
  json_t *string = json_string(text);
  bool is_valid = string != NULL;
  json_decref(string);
  return is_valid;
}

/* Messages quote what clients sent, which may be any bytes, and may be cut within a character. */
static void format_line(char *line, size_t capacity, const char *format, va_list arguments) {
  (void)vsnprintf(line, capacity, format, arguments);
  bool is_valid = is_utf8(line);
  for (unsigned char *c = (unsigned char *)line; *c; c++) {
    if (*c < ' ' || *c == 0x7f || (*c > 0x7f && !is_valid)) *c = '?';
  }
}

bool fail(failure *why, unsigned code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  format_line(why->message, sizeof why->message, format, arguments);
  va_end(arguments);
  why->code = code;
  return false;
}

bool fail_for_memory(failure *why) {
  return fail(why, HTTP_UNAVAILABLE, "the server is out of memory");
}

bool succeeded(xrt_status status, const xrt_error *error, failure *why) {
  if (status == XRT_OK) return true;
  if (status == XRT_DEVICE_LOST && !atomic_exchange(&is_device_lost, true)) {
    log_line("the device is lost, and the server must be restarted: %s", error->message);
  }
  unsigned code = status == XRT_OUT_OF_MEMORY ? HTTP_UNAVAILABLE : HTTP_INTERNAL_ERROR;
  return fail(why, code, "%s: %s", xrt_status_name(status), error->message);
}

bool check_device(failure *why) {
  return !is_device_lost || fail(why, HTTP_UNAVAILABLE, "the device is lost: restart the server");
}

void log_line(const char *format, ...) {
  char line[2048];
  va_list arguments;
  va_start(arguments, format);
  format_line(line, sizeof line, format, arguments);
  va_end(arguments);
  (void)fprintf(stderr, "xrt-serve: %s\n", line);
}
