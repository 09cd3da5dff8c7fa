/* Why a request gets no result. */
#pragma once

#include <stdbool.h>
#include <xrt.h>

#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

typedef enum failure_kind {
  FAILURE_NONE,
  /* The client's doing. */
  FAILURE_INVALID,
  FAILURE_FORBIDDEN,
  FAILURE_NOT_FOUND,
  FAILURE_WRONG_METHOD,
  FAILURE_TOO_LARGE,
  FAILURE_WRONG_ENCODING,
  FAILURE_CANCELLED,
  /* The server's or the model's. */
  FAILURE_INTERNAL,
  FAILURE_UNAVAILABLE, /* Another try, later or elsewhere, may succeed. */
  FAILURE_TIMEOUT,
  FAILURE_KIND_COUNT
} failure_kind;

typedef struct failure {
  failure_kind kind;
  char message[1280]; /* One line of valid UTF-8, whatever went into it. */
  /* Static names, for protocols that report them. `fail` sets both to NULL. */
  const char *code, *parameter;
} failure;

/* These return false, for the caller to return. */
PRINTF(3) bool fail(failure *why, failure_kind kind, const char *format, ...);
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

/* Writes one line to stderr, after the program's name. */
PRINTF(1) void log_line(const char *format, ...);

bool is_utf8(const char *text);
