/* Reporting failures. Inside the library an error is always present: entry points supply one. */
#pragma once

#include <xrt.h>

#define XRT_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

void xrt_error_set(xrt_error *error, xrt_status status, const char *format, ...) XRT_PRINTF(3)
    __attribute__((cold));

/* Fills in the error and yields the status. A macro, so that analysers see that it is not XRT_OK. */
#define xrt_fail(error, status, ...) (xrt_error_set(error, status, __VA_ARGS__), (status))
#define xrt_fail_memory(error) xrt_fail(error, XRT_OUT_OF_MEMORY, "out of host memory")

/* Puts "<text>: " before the message. */
void xrt_error_prefix(xrt_error *error, const char *format, ...) XRT_PRINTF(2) __attribute__((cold));

#define XRT_TRY(call)                                         \
  do {                                                        \
    xrt_status tried_ = (call);                               \
    if (__builtin_expect(tried_ != XRT_OK, 0)) return tried_; \
  } while (0)

/* Opens an entry point, whose caller may pass no error. */
#define XRT_ENSURE_ERROR(error) \
  xrt_error unreported_;        \
  if (!(error)) (error) = &unreported_
