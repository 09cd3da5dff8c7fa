/* Reporting failures in an xrt_error, which is never NULL here. */
#pragma once

#include <xrt.h>

/* These return false, for the caller to return. */
bool language_fail(xrt_error *error, xrt_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4), cold));
bool language_fail_for_memory(xrt_error *error);
