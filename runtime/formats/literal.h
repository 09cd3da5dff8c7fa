/* XLA's literals: arrays stored in an HLO module. */
#pragma once

#include "runtime/formats/shape.h"

/* Gives the elements in the order of the literal's layout, each in xrt_type_size bytes. They are a view of
 * the input, so perhaps unaligned, unless the type is stored as varints. */
xrt_status xrt_literal_decode(xrt_arena *arena, xrt_bytes bytes, xrt_shape *out_shape,
                              xrt_bytes *out_elements, xrt_error *error);
