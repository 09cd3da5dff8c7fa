/* The short way for a call that needs no staging: on one GPU, with no state, and with every array on the
 * device at an exported size. Whatever does not match takes the long way, which also says what is wrong with
 * it. */
#pragma once

#include "runtime/runner/instance.h"

/* Sets the layout's `direct`, if the variant can take this way. */
xrt_status xrt_direct_lay_out(const xrt_variant_entry *variant, xrt_arena *arena, xrt_staging_layout *layout,
                              xrt_error *error);

/* The call's function if this way is worth trying; otherwise NULL. */
const xrt_function_entry *xrt_direct_function(const xrt_runner *runner, const xrt_call *call);

/* Sets the instance's buffers, and gives the context to run them; or NULL. */
xrt_context *xrt_direct_match(xrt_instance *instance, const xrt_function_entry *function,
                              const xrt_call *call);

xrt_status xrt_direct_run(const xrt_instance *instance, xrt_context *context, const xrt_call *call,
                          xrt_request_limits limits, xrt_error *error);
