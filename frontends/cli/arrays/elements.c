#include "frontends/cli/arrays/elements.h"

#include <math.h>
#include <string.h>
#include <xrt.h>

#include "frontends/cli/base/report.h"

typedef enum { IEEE, NAN_IS_ALL_ONES, NAN_IS_NEGATIVE_ZERO, ALWAYS_FINITE } special_values;

typedef struct {
  int exponent_bits, fraction_bits, bias;
  special_values specials;
} float_format;

static const float_format float_formats[] = {
    [XRT_TYPE_F64] = {11, 52, 1023, IEEE},
    [XRT_TYPE_F32] = {8, 23, 127, IEEE},
    [XRT_TYPE_F16] = {5, 10, 15, IEEE},
    [XRT_TYPE_BF16] = {8, 7, 127, IEEE},
    [XRT_TYPE_F8E5M2] = {5, 2, 15, IEEE},
    [XRT_TYPE_F8E4M3] = {4, 3, 7, IEEE},
    [XRT_TYPE_F8E3M4] = {3, 4, 3, IEEE},
    [XRT_TYPE_F8E4M3FN] = {4, 3, 7, NAN_IS_ALL_ONES},
    [XRT_TYPE_F8E8M0FNU] = {8, 0, 127, NAN_IS_ALL_ONES},
    [XRT_TYPE_F8E4M3B11FNUZ] = {4, 3, 11, NAN_IS_NEGATIVE_ZERO},
    [XRT_TYPE_F8E4M3FNUZ] = {4, 3, 8, NAN_IS_NEGATIVE_ZERO},
    [XRT_TYPE_F8E5M2FNUZ] = {5, 2, 16, NAN_IS_NEGATIVE_ZERO},
    [XRT_TYPE_F6E3M2FN] = {3, 2, 3, ALWAYS_FINITE},
    [XRT_TYPE_F6E2M3FN] = {2, 3, 1, ALWAYS_FINITE},
    [XRT_TYPE_F4E2M1FN] = {2, 1, 1, ALWAYS_FINITE},
};

element_kind kind_of(xrt_type type) {
  switch (xrt_type_name(type)[0]) {
    case 'p':
      return ELEMENT_BOOLEAN;
    case 's':
      return ELEMENT_SIGNED;
    case 'u':
      return ELEMENT_UNSIGNED;
    case 'c':
      return ELEMENT_COMPLEX;
    default:
      return ELEMENT_FLOAT;
  }
}

xrt_type carrier_type(xrt_type type) {
  if (xrt_type_size(type) != 1 || xrt_safetensors_type_name(type)) return type;
  return kind_of(type) == ELEMENT_SIGNED ? XRT_TYPE_S8 : XRT_TYPE_U8;
}

uint64_t integer_at(xrt_type type, const void *array, size_t index) {
  size_t size = xrt_type_size(type);
  uint64_t bits = 0;
  memcpy(&bits, (const char *)array + index * size, size);
  uint64_t sign = kind_of(type) == ELEMENT_SIGNED ? UINT64_C(1) << (8 * size - 1) : 0;
  return (bits ^ sign) - sign;
}

static double decode_float(const float_format *format, uint64_t bits) {
  uint64_t one = UINT64_C(1) << format->fraction_bits;
  int top_exponent = (1 << format->exponent_bits) - 1;
  uint64_t fraction = bits & (one - 1);
  int exponent = (int)(bits >> format->fraction_bits & (uint64_t)top_exponent);
  double sign = bits >> (format->fraction_bits + format->exponent_bits) & 1 ? -1 : 1;
  if (format->specials == IEEE && exponent == top_exponent) return fraction ? NAN : sign * INFINITY;
  if (format->specials == NAN_IS_ALL_ONES && exponent == top_exponent && fraction == one - 1) return NAN;
  if (format->specials == NAN_IS_NEGATIVE_ZERO && sign < 0 && !exponent && !fraction) return NAN;
  bool is_subnormal = exponent == 0 && format->fraction_bits;
  double significand = (double)(is_subnormal ? fraction : one + fraction);
  return sign * ldexp(significand, exponent + is_subnormal - format->bias - format->fraction_bits);
}

double real_at(xrt_type type, const void *array, size_t index) {
  if (kind_of(type) == ELEMENT_COMPLEX) type = type == XRT_TYPE_C64 ? XRT_TYPE_F32 : XRT_TYPE_F64;
  uint64_t bits = integer_at(type, array, index);
  if (kind_of(type) == ELEMENT_SIGNED) return (double)(int64_t)bits;
  if (kind_of(type) != ELEMENT_FLOAT) return (double)bits;
  return (size_t)type < COUNT(float_formats) ? decode_float(&float_formats[type], bits) : NAN;
}
