/* The pickle that jax.experimental.serialize_executable writes. Opcodes are walked, never evaluated. */
#pragma once

#include "runtime/base/bytes.h"
#include "runtime/base/error.h"

bool xrt_pickle_matches(xrt_bytes bytes);
/* Gives the executable or, if serialize()'s whole result was pickled in turn, the inner pickle. */
xrt_status xrt_pickle_open(xrt_bytes bytes, xrt_bytes *out_content, xrt_error *error);
