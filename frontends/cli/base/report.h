/* Messages on stderr. A function of the command that fails has said why, and returns false. */
#pragma once

#include <xrt.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define COUNT(array) (sizeof(array) / sizeof *(array))

void report(const char *format, ...) PRINTF_LIKE(1) __attribute__((cold));

/* An xrt_printer for the standard output. Each line is flushed, so that it is not lost if the process is
 * killed. */
void print_report_line(void *user, const char *line);

#define fail(...) (report(__VA_ARGS__), false)

#define TRY(call)              \
  do {                         \
    if (!(call)) return false; \
  } while (0)

/* Calls a function of libxrt with these arguments and an error, and returns false if it fails. */
#define TRY_XRT(function, ...)                                                       \
  do {                                                                               \
    xrt_error error_;                                                                \
    if (function(__VA_ARGS__, &error_) != XRT_OK) return fail("%s", error_.message); \
  } while (0)
