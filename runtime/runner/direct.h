/* The short way for a call that needs no staging: on one GPU, with every array on the device at an exported
 * size. Whatever does not match takes the long way, which also says what is wrong with it. */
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

/* `out_has_started` says whether the state may have changed. */
xrt_status xrt_direct_run(const xrt_instance *instance, const xrt_function_entry *function,
                          xrt_context *context, CUstream stream, xrt_request_limits limits,
                          bool *out_has_started, xrt_error *error);
