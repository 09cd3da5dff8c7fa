#include "frontends/cli/arrays/summary.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <xrt/diagnose.h>

#include "frontends/cli/arrays/elements.h"
#include "frontends/cli/base/text.h"

enum { SHOWN_ELEMENTS = 8 };

static void print_element(const xrt_array *array, size_t index) {
  xrt_type type = array->type;
  switch (kind_of(type)) {
    case ELEMENT_BOOLEAN:
      printf("%s", integer_at(type, array->data, index) ? "true" : "false");
      break;
    case ELEMENT_SIGNED:
      printf("%" PRId64, (int64_t)integer_at(type, array->data, index));
      break;
    case ELEMENT_UNSIGNED:
      printf("%" PRIu64, integer_at(type, array->data, index));
      break;
    case ELEMENT_FLOAT:
      printf("%g", xrt_element_value(type, array->data, index));
      break;
    case ELEMENT_COMPLEX:
      printf("%g%+gj", xrt_element_value(type, array->data, 2 * index),
             xrt_element_value(type, array->data, 2 * index + 1));
      break;
  }
}

static void print_statistics(const xrt_array *array, size_t count) {
  bool is_complex = kind_of(array->type) == ELEMENT_COMPLEX;
  double minimum = INFINITY, maximum = -INFINITY, sum = 0;
  size_t nan_count = 0, infinite_count = 0;
  for (size_t i = 0; i < count; i++) {
    double value = xrt_element_value(array->type, array->data, is_complex ? 2 * i : i);
    if (is_complex) value = hypot(value, xrt_element_value(array->type, array->data, 2 * i + 1));
    nan_count += isnan(value) != 0;
    infinite_count += isinf(value) != 0;
    if (!isfinite(value)) continue;
    minimum = fmin(minimum, value);
    maximum = fmax(maximum, value);
    sum += value;
  }
  size_t finite_count = count - nan_count - infinite_count;
  int digits = kind_of(array->type) == ELEMENT_FLOAT || is_complex ? 6 : 15;
  if (finite_count) {
    printf("  %smin %.*g  max %.*g  mean %g", is_complex ? "magnitude " : "", digits, minimum, digits,
           maximum, sum / (double)finite_count);
  }
  if (nan_count) printf("  %zu NaN", nan_count);
  if (infinite_count) printf("  %zu infinite", infinite_count);
}

void print_summary(const xrt_array *array) {
  size_t count = array->size / xrt_type_size(array->type);
  printf("%s  %s[%s]", printable(array->name), xrt_type_name(array->type),
         format_numbers(array->dimensions, array->rank));
  if (count > 1) print_statistics(array, count);
  for (size_t i = 0; i < count && i < SHOWN_ELEMENTS; i++) {
    printf(i ? " " : "\n  ");
    print_element(array, i);
  }
  printf("%s\n", count > SHOWN_ELEMENTS ? " ..." : "");
}
