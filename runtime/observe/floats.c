#include "runtime/observe/floats.h"

#include "runtime/base/types.h"

xrt_float_classes xrt_float_classes_of(xrt_type type) {
  const xrt_float_format *format = xrt_type_float_format(type);
  if (!format) return (xrt_float_classes){0};
  uint64_t magnitude = (UINT64_C(1) << (format->exponent_bits + format->fraction_bits)) - 1;
  uint64_t infinity = magnitude >> format->fraction_bits << format->fraction_bits, sign = magnitude + 1;
  switch (format->specials) {
    case XRT_FLOAT_IEEE:
      return (xrt_float_classes){magnitude, infinity + 1, magnitude, infinity};
    case XRT_FLOAT_NAN_IS_ONES:
      return (xrt_float_classes){magnitude, magnitude, magnitude};
    case XRT_FLOAT_NAN_IS_NEGATIVE_ZERO:
      return (xrt_float_classes){sign | magnitude, sign, sign};
    default:
      return (xrt_float_classes){0};
  }
}
