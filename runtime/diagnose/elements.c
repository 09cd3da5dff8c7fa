#include "runtime/diagnose/elements.h"

#include <math.h>
#include <string.h>

#include "runtime/base/types.h"

bool xrt_type_is_inexact(xrt_type type) {
  return xrt_type_float_format(type) != NULL;
}

size_t xrt_real_size(xrt_type type) {
  return xrt_type_size(type) / (type == XRT_TYPE_C64 || type == XRT_TYPE_C128 ? 2 : 1);
}

int xrt_type_fraction_bits(xrt_type type) {
  return xrt_type_float_format(type)->fraction_bits;
}

static double decode_float(const xrt_float_format *format, uint64_t bits) {
  uint64_t one = UINT64_C(1) << format->fraction_bits;
  int top_exponent = (1 << format->exponent_bits) - 1;
  uint64_t fraction = bits & (one - 1);
  int exponent = (int)(bits >> format->fraction_bits & (uint64_t)top_exponent);
  double sign = bits >> (format->fraction_bits + format->exponent_bits) & 1 ? -1 : 1;
  if (format->specials == XRT_FLOAT_IEEE && exponent == top_exponent) return fraction ? NAN : sign * INFINITY;
  if (format->specials == XRT_FLOAT_NAN_IS_ONES && exponent == top_exponent && fraction == one - 1)
    return NAN;
  if (format->specials == XRT_FLOAT_NAN_IS_NEGATIVE_ZERO && sign < 0 && !exponent && !fraction) return NAN;
  bool is_subnormal = exponent == 0 && format->fraction_bits;
  double significand = (double)(is_subnormal ? fraction : one + fraction);
  return sign * ldexp(significand, exponent + is_subnormal - format->bias - format->fraction_bits);
}

double xrt_element_value(xrt_type type, const void *array, size_t index) {
  size_t size = xrt_real_size(type);
  if (!size || !array) return NAN;
  uint64_t bits = 0;
  memcpy(&bits, (const char *)array + index * size, size);
  if (xrt_type_float_format(type)) return decode_float(xrt_type_float_format(type), bits);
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

static uint64_t small_float(const xrt_float_format *format, uint64_t random) {
  uint64_t fraction = random & ((UINT64_C(1) << format->fraction_bits) - 1);
  return ((uint64_t)format->bias - 1 - (format->bias > 1 ? random >> 63 : 0)) << format->fraction_bits |
         fraction;
}

static uint64_t small_integer(xrt_type type, uint64_t random) {
  if (type == XRT_TYPE_S1) return 0;
  return type == XRT_TYPE_PRED || type == XRT_TYPE_U1 || type == XRT_TYPE_S2 ? random % 2 : 1 + random % 3;
}

void xrt_fill_seeded(xrt_type type, void *array, size_t size, uint64_t seed) {
  const xrt_float_format *format = xrt_type_float_format(type);
  size_t step = xrt_real_size(type);
  for (size_t offset = 0; offset < size; offset += step) {
    uint64_t random = draw(&seed);
    uint64_t bits = format ? small_float(format, random) : small_integer(type, random);
    memcpy((char *)array + offset, &bits, step);
  }
}
