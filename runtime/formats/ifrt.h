/* The header that IFRT puts before an executable: a length, then a SerializedXlaExecutableMetadata. */
#pragma once

#include "runtime/base/bytes.h"
#include "runtime/base/error.h"

bool xrt_ifrt_matches(xrt_bytes bytes);
xrt_status xrt_ifrt_open(xrt_bytes bytes, xrt_bytes *out_content, xrt_error *error);
