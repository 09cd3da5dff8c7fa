/* Why a request gets no result, and the server's log. */
#pragma once

#include <stdbool.h>
#include <xrt.h>

#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

enum {
  HTTP_OK = 200,
  HTTP_BAD_REQUEST = 400,
  HTTP_FORBIDDEN = 403,
  HTTP_NOT_FOUND = 404,
  HTTP_WRONG_METHOD = 405,
  HTTP_TOO_LARGE = 413,
  HTTP_WRONG_ENCODING = 415,
  HTTP_INTERNAL_ERROR = 500,
  HTTP_UNAVAILABLE = 503,
};

typedef struct failure {
  unsigned code;      /* An HTTP status; 0 while nothing has failed. */
  char message[1280]; /* One line of valid UTF-8, whatever went into it. */
} failure;

/* These return false, for the caller to return. */
PRINTF(3) bool fail(failure *why, unsigned code, const char *format, ...);
bool fail_for_memory(failure *why);

/* Whether a call of libxrt succeeded. It also notes a lost device. */
bool succeeded(xrt_status status, const xrt_error *error, failure *why);

/* Returns false from the calling function if `function(..., &error)` fails. */
#define TRY_XRT(why, function, ...)                                             \
  do {                                                                          \
    xrt_error error_;                                                           \
    if (!succeeded(function(__VA_ARGS__, &error_), &error_, why)) return false; \
  } while (0)

/* Fails once any call has given XRT_DEVICE_LOST, which lasts as long as the process. */
bool check_device(failure *why);

PRINTF(1) void log_line(const char *format, ...);

bool is_utf8(const char *text);
