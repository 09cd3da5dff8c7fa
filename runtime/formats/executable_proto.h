/* The two innermost layers: an optional ExecutableAndOptionsProto around a GpuExecutableProto. Each is
 * either a plain message or a split proto. */
#pragma once

#include "runtime/formats/expansion.h"
#include "runtime/formats/unwrap.h"

bool xrt_executable_proto_matches(xrt_bytes bytes);
xrt_status xrt_executable_proto_open(xrt_bytes bytes, xrt_expansion *expansion, xrt_container *container,
                                     xrt_error *error);
