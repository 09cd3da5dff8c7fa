/* Reading option structs from callers built against an older or a newer header. */
#pragma once

#include "runtime/base/error.h"

/* Copies the fields that both sides know into `out_options`, and zeroes the rest. */
xrt_status xrt_options_read(const void *options, void *out_options, size_t size, xrt_error *error);

/* Refuses a NULL argument of an entry point. */
#define XRT_REQUIRE(argument, error)                                                                      \
  do {                                                                                                    \
    if (!(argument)) return xrt_fail(error, XRT_INVALID_ARGUMENT, "%s: %s is NULL", __func__, #argument); \
  } while (0)
