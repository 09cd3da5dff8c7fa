/* Custom calls that run one of the application's handlers. Each copies what it needs of the target. */
#pragma once

#include "runtime/registry/registry.h"
#include "thunks/custom_call/call.h"

xrt_status xrt_decode_typed_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call,
                                 const xrt_target *target);
xrt_status xrt_decode_legacy_call(xrt_decoder *decoder, xrt_thunk *thunk, const xrt_custom_call *call,
                                  const xrt_target *target);

#define XRT_UNCAPTURABLE_HANDLER "calls a handler that is not marked as fit for capture"
