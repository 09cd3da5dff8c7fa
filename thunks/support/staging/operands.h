/* The buffers of a thunk that hands them, with their shapes, to code outside the executable. */
#pragma once

#include "runtime/thunk/decoder.h"

/* A token has the type XRT_TYPE_TOKEN and no slice. */
typedef struct {
  xrt_slice slice;
  xrt_shape shape;
} xrt_operand;

/* Decodes two lists of ShapedSliceProtos into one array, results last, and declares their uses. */
xrt_status xrt_decode_operands(xrt_decoder *decoder, xrt_pb_list operands, xrt_pb_list results,
                               const xrt_operand **out_buffers);
