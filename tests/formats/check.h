/* cmocka, and the assertions that these tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
/* cmocka.h needs those first. */
#include <cmocka.h>

#include "tests/formats/bytes.h"

static inline int release_bytes(void **state) {
  bytes_release();
  return 0;
}

#define TEST(function) cmocka_unit_test_teardown(function, release_bytes)

#define assert_bytes_equal(actual, expected) assert_true(xrt_bytes_equal(actual, expected))

/* These need an xrt_error named `error`, which the call fills in. */
#define assert_ok(call)                                  \
  do {                                                   \
    if ((call) != XRT_OK) fail_msg("%s", error.message); \
  } while (0)

#define assert_refused(call, status, words)                                                   \
  do {                                                                                        \
    assert_int_equal(call, status);                                                           \
    if (!strstr(error.message, words)) fail_msg("\"%s\" lacks \"%s\"", error.message, words); \
  } while (0)
