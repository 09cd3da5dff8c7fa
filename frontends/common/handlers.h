/* The user's code for custom calls and callbacks. */
#pragma once

#include <xrt.h>

/* Each specification is as for xrt_registry_add_library. The printer may be NULL. */
xrt_status common_handlers_load(char *const *specifications, size_t count, xrt_printer *printer, void *user,
                                xrt_registry **out_registry, xrt_error *error);
