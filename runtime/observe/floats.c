#include "runtime/observe/floats.h"

static xrt_float_classes ieee(unsigned exponent_bits, unsigned fraction_bits) {
  uint64_t infinity = ((UINT64_C(1) << exponent_bits) - 1) << fraction_bits;
  uint64_t mask = (UINT64_C(1) << (exponent_bits + fraction_bits)) - 1;
  return (xrt_float_classes){mask, infinity + 1, mask, infinity};
}

xrt_float_classes xrt_float_classes_of(xrt_type type) {
  switch (type) {
    case XRT_TYPE_F16:
      return ieee(5, 10);
    case XRT_TYPE_BF16:
      return ieee(8, 7);
    case XRT_TYPE_F32:
    case XRT_TYPE_C64:
      return ieee(8, 23);
    case XRT_TYPE_F64:
    case XRT_TYPE_C128:
      return ieee(11, 52);
    case XRT_TYPE_F8E5M2:
      return ieee(5, 2);
    case XRT_TYPE_F8E4M3:
      return ieee(4, 3);
    case XRT_TYPE_F8E3M4:
      return ieee(3, 4);
    case XRT_TYPE_F8E4M3FN:
      return (xrt_float_classes){0x7f, 0x7f, 0x7f};
    case XRT_TYPE_F8E8M0FNU:
      return (xrt_float_classes){0xff, 0xff, 0xff};
    case XRT_TYPE_F8E4M3B11FNUZ:
    case XRT_TYPE_F8E4M3FNUZ:
    case XRT_TYPE_F8E5M2FNUZ:
      return (xrt_float_classes){0xff, 0x80, 0x80};
    default:
      return (xrt_float_classes){0};
  }
}
