#include "runtime/diagnose/report.h"

#include <stdarg.h>
#include <stdio.h>

void xrt_report_line(const xrt_report *report, const char *format, ...) {
  char line[2048];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  for (char *at = line; *at; at++) {
    if ((unsigned char)*at < ' ' || *at == 0x7f) *at = '?';
  }
  if (report->print) report->print(report->user, line);
}
