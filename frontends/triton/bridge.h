/* Errors, messages and types, between Triton's forms and xrt's. */
#pragma once

#include <jansson.h>

#include "frontends/triton/triton_api.h"
#include "serving/failure.h"

/* Whether a call of Triton succeeded. It takes the error. */
bool triton_succeeded(triton_error *error, failure *why);
#define TRY_TRITON(why, call)                       \
  do {                                              \
    if (!triton_succeeded(call, why)) return false; \
  } while (0)

/* For a call that cannot fail, or whose failure only the log can hear of. It takes the error. */
void triton_check(triton_error *error);
triton_error *triton_error_of(const failure *why);
PRINTF(2) void triton_log(triton_level level, const char *format, ...);

/* NULL on failure. */
json_t *triton_message_to_json(triton_message *message, failure *why);

/* Types of at most a byte that Triton lacks travel as UINT8. Complex ones have TRITON_NO_TYPE. */
triton_type triton_type_of(xrt_type type);
