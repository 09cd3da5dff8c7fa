/* Kernels that XLA has compiled into itself, and that a file therefore only names. */
#pragma once

#include "proto/kernel.pb.h"
#include "runtime/thunk/decoder.h"

/* Decodes a custom kernel whose code is an in-process symbol, and replaces the thunk's kind. */
xrt_status xrt_decode_in_process_kernel(xrt_decoder *decoder, xrt_thunk *thunk,
                                        const xla_CustomKernelThunkProto *proto);
