/* cmocka, and assertions on calls of libxrt. */
#pragma once

/* clang-format off */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>
/* clang-format on */

#include <string.h>
#include <xrt.h>

/* Calls a function with these arguments and an error, and expects it to succeed. */
#define MUST(function, ...)                                                                   \
  do {                                                                                        \
    xrt_error error_;                                                                         \
    if (function(__VA_ARGS__, &error_) != XRT_OK) fail_msg(#function ": %s", error_.message); \
  } while (0)

/* The same for one that must fail with this status, and with `text` in its message. */
#define MUST_FAIL(status, text, function, ...)                             \
  do {                                                                     \
    xrt_error error_ = {0};                                                \
    assert_failure(function(__VA_ARGS__, &error_), &error_, status, text); \
  } while (0)

static inline void assert_failure(xrt_status actual, const xrt_error *error, xrt_status status,
                                  const char *text) {
  if (actual == status && strstr(error->message, text)) return;
  fail_msg("expected %s with \"%s\", got %s: %s", xrt_status_name(status), text, xrt_status_name(actual),
           error->message);
}
