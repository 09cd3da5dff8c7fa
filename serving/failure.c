#include "serving/failure.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

static atomic_bool is_device_lost;

bool is_utf8(const char *text) {
  static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
  for (const unsigned char *c = (const unsigned char *)text; *c;) {
    if (*c >= 0xf8 || (*c & 0xc0) == 0x80) return false;
    int more = (*c >= 0xc0) + (*c >= 0xe0) + (*c >= 0xf0);
    uint32_t code = *c++ & (0x7f >> more);
    for (int i = 0; i < more; i++) {
      if ((*c & 0xc0) != 0x80) return false;
      code = code << 6 | (*c++ & 0x3f);
    }
    if (code < least[more] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) return false;
  }
  return true;
}

/* Messages quote what clients sent, which may be any bytes, and may be cut within a character. */
static void format_line(char *line, size_t capacity, const char *format, va_list arguments) {
  (void)vsnprintf(line, capacity, format, arguments);
  bool is_valid = is_utf8(line);
  for (unsigned char *c = (unsigned char *)line; *c; c++) {
    if (*c < ' ' || *c == 0x7f || (*c > 0x7f && !is_valid)) *c = '?';
  }
}

bool fail(failure *why, failure_kind kind, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  format_line(why->message, sizeof why->message, format, arguments);
  va_end(arguments);
  why->kind = kind;
  why->code = why->parameter = NULL;
  return false;
}

bool fail_for_memory(failure *why) {
  return fail(why, FAILURE_UNAVAILABLE, "the server is out of memory");
}

bool succeeded(xrt_status status, const xrt_error *error, failure *why) {
  if (status == XRT_OK) return true;
  if (status == XRT_DEVICE_LOST && !atomic_exchange(&is_device_lost, true)) {
    log_line("the device is lost, and the server must be restarted: %s", error->message);
  }
  failure_kind kind = status == XRT_OUT_OF_MEMORY ? FAILURE_UNAVAILABLE
                      : status == XRT_TIMEOUT     ? FAILURE_TIMEOUT
                      : status == XRT_CANCELLED   ? FAILURE_CANCELLED
                                                  : FAILURE_INTERNAL;
  return fail(why, kind, "%s: %s", xrt_status_name(status), error->message);
}

bool check_device(failure *why) {
  return !is_device_lost || fail(why, FAILURE_UNAVAILABLE, "the device is lost: restart the server");
}

void log_line(const char *format, ...) {
  char line[2048];
  va_list arguments;
  va_start(arguments, format);
  format_line(line, sizeof line, format, arguments);
  va_end(arguments);
  (void)fprintf(stderr, "%s: %s\n", program_invocation_short_name, line);
}
