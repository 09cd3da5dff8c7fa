#include "runtime/diagnose/elements.h"

#include <math.h>
#include <string.h>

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

/* NULL if the type is neither a float nor complex. */
static const float_format *format_of(xrt_type type) {
  if (type == XRT_TYPE_C64) type = XRT_TYPE_F32;
  if (type == XRT_TYPE_C128) type = XRT_TYPE_F64;
  bool is_listed = (size_t)type < sizeof float_formats / sizeof *float_formats;
  return is_listed && float_formats[type].exponent_bits ? &float_formats[type] : NULL;
}

bool xrt_type_is_inexact(xrt_type type) {
  return format_of(type) != NULL;
}

size_t xrt_real_size(xrt_type type) {
  return xrt_type_size(type) / (type == XRT_TYPE_C64 || type == XRT_TYPE_C128 ? 2 : 1);
}

int xrt_type_fraction_bits(xrt_type type) {
  return format_of(type)->fraction_bits;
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

double xrt_element_value(xrt_type type, const void *array, size_t index) {
  size_t size = xrt_real_size(type);
  if (!size || !array) return NAN;
  uint64_t bits = 0;
  memcpy(&bits, (const char *)array + index * size, size);
  if (format_of(type)) return decode_float(format_of(type), bits);
  if (xrt_type_name(type)[0] != 's') return (double)bits;
  uint64_t sign = UINT64_C(1) << (8 * size - 1);
  return (double)(int64_t)((bits ^ sign) - sign);
}

/* SplitMix64. */
static uint64_t draw(uint64_t *state) {
  uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
  bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
  return bits ^ bits >> 31;
}

static uint64_t small_float(const float_format *format, uint64_t random) {
  uint64_t fraction = random & ((UINT64_C(1) << format->fraction_bits) - 1);
  return ((uint64_t)format->bias - 1 - (format->bias > 1 ? random >> 63 : 0)) << format->fraction_bits |
         fraction;
}

static uint64_t small_integer(xrt_type type, uint64_t random) {
  if (type == XRT_TYPE_S1) return 0;
  return type == XRT_TYPE_PRED || type == XRT_TYPE_U1 || type == XRT_TYPE_S2 ? random % 2 : 1 + random % 3;
}

void xrt_fill_seeded(xrt_type type, void *array, size_t size, uint64_t seed) {
  const float_format *format = format_of(type);
  size_t step = xrt_real_size(type);
  for (size_t offset = 0; offset < size; offset += step) {
    uint64_t random = draw(&seed);
    uint64_t bits = format ? small_float(format, random) : small_integer(type, random);
    memcpy((char *)array + offset, &bits, step);
  }
}
