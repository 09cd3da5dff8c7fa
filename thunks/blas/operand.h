/* Checking what is handed to a library, which cannot know where a buffer ends. */
#pragma once

#include "runtime/thunk/decoder.h"

/* Decodes a slice that must be present, hold `size` bytes and be aligned for elements of the type. */
xrt_status xrt_decode_operand(xrt_decoder *decoder, xrt_bytes bytes, xrt_access access, uint64_t size,
                              xrt_type type, const char *what, xrt_slice *out_slice);

/* Decodes the shape of an array with a whole number of bytes for each element. */
xrt_status xrt_decode_operand_shape(xrt_decoder *decoder, xrt_bytes bytes, const char *what,
                                    xrt_shape *out_shape);

/* Decodes the slice and the shape of a ShapedSliceProto. */
xrt_status xrt_decode_shaped_operand(xrt_decoder *decoder, xrt_bytes bytes, xrt_access access,
                                     const char *what, xrt_slice *out_slice, xrt_shape *out_shape);
