#include "frontends/cli/base/report.h"

#include <stdarg.h>
#include <stdio.h>

#include "frontends/cli/base/text.h"

void report(const char *format, ...) {
  char message[4096];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  mask_control_codes(message);
  (void)fflush(stdout);
  (void)fprintf(stderr, "xrt: %s\n", message);
}

void print_report_line(void *user, const char *line) {
  (void)puts(line);
  (void)fflush(stdout);
}
