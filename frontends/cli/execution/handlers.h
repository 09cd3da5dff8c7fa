/* The user's code for custom calls and callbacks. */
#pragma once

#include <xrt.h>

/* Each specification is the value of an --ffi option. Debug prints go to stderr. The registry lives in the
 * pool. */
bool handlers_load(char *const *specifications, size_t count, xrt_registry **out_registry);
