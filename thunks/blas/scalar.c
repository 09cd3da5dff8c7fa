#include "thunks/blas/scalar.h"

#include <math.h>

/* Rounds to the nearest number of a 16-bit IEEE format. */
static uint16_t narrow(double value, int fraction_bits) {
  const int infinity = 0x7fff >> fraction_bits << fraction_bits;
  const int least_exponent = 1 - (infinity >> (fraction_bits + 1));
  const int sign = signbit(value) ? 0x8000 : 0;
  if (!isfinite(value)) return (uint16_t)(sign | (isnan(value) ? 0x7fff : infinity));
  int exponent = fabs(value) < ldexp(1, least_exponent) ? least_exponent : ilogb(value);
  /* The significand's leading one, and any carry from rounding, add to the exponent's field. */
  int significand = (int)nearbyint(ldexp(fabs(value), fraction_bits - exponent));
  int magnitude = ((exponent - least_exponent) << fraction_bits) + significand;
  return (uint16_t)(sign | (magnitude < infinity ? magnitude : infinity));
}

xrt_scalar xrt_scalar_of(xrt_type type, double real, double imaginary) {
  switch (type) {
    case XRT_TYPE_F16:
      return (xrt_scalar){.bits16 = narrow(real, 10)};
    case XRT_TYPE_BF16:
      return (xrt_scalar){.bits16 = narrow(real, 7)};
    case XRT_TYPE_S32:
      return (xrt_scalar){.s32 = (int32_t)fmin(fmax(real, INT32_MIN), INT32_MAX)};
    case XRT_TYPE_F32:
    case XRT_TYPE_C64:
      return (xrt_scalar){.f32 = {(float)real, (float)imaginary}};
    default:
      return (xrt_scalar){.f64 = {real, imaginary}};
  }
}
