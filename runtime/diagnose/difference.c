#include "runtime/diagnose/difference.h"

#include <math.h>
#include <string.h>

#include "runtime/diagnose/elements.h"

static double share_unequal(const char *actual, const char *expected, size_t count, size_t step) {
  size_t unequal = 0;
  for (size_t i = 0; i < count; i++) unequal += memcmp(actual + i * step, expected + i * step, step) != 0;
  return (double)unequal / (double)count;
}

/* In long double, the square of any double is finite. */
static double relative_error(xrt_type type, const void *actual, const void *expected, size_t count) {
  long double error = 0, norm = 0;
  for (size_t i = 0; i < count; i++) {
    long double got = xrt_element_value(type, actual, i), wanted = xrt_element_value(type, expected, i);
    if (isfinite(wanted) && isfinite(got)) {
      error += (got - wanted) * (got - wanted);
      norm += wanted * wanted;
    } else if (isnan(wanted) ? !isnan(got) : got != wanted) {
      return INFINITY;
    }
  }
  return (double)sqrtl(error / (norm > 0 ? norm : 1));
}

double xrt_difference(xrt_type type, const void *actual, const void *expected, size_t size) {
  if (!size || memcmp(actual, expected, size) == 0) return 0;
  size_t step = xrt_real_size(type);
  return xrt_type_is_inexact(type) ? relative_error(type, actual, expected, size / step)
                                   : share_unequal(actual, expected, size / step, step);
}
