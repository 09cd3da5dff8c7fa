/* The detail of each thread's last error. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "emulator/driver/library.h"

static _Thread_local char detail[512];

int emu_fail(int status, const char *format, ...) {
  char text[sizeof detail];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  memcpy(detail, text, sizeof detail);
  return status;
}

const char *emu_error_detail(void) {
  return detail;
}
