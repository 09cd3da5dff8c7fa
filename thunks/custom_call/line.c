#include "thunks/custom_call/line.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/base/bytes.h"
#include "runtime/base/error.h"

enum { MOST_ELEMENTS = 256 };

typedef struct {
  char *text;
  size_t length;
} line;

static void XRT_PRINTF(2) append(line *to, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(to->text + to->length, XRT_LINE_BYTES - to->length, format, arguments);
  va_end(arguments);
  to->length = XRT_MIN(to->length + (size_t)XRT_MAX(length, 0), XRT_LINE_BYTES - 1);
}

static double binary_float(uint64_t bits, int exponent_bits, int fraction_bits) {
  int top = (1 << exponent_bits) - 1;
  int exponent = (int)(bits >> fraction_bits) & top;
  uint64_t one = (uint64_t)1 << fraction_bits;
  uint64_t fraction = bits % one;
  double size = exponent == top ? (fraction ? NAN : INFINITY)
                                : ldexp((double)(exponent ? one + fraction : fraction),
                                        XRT_MAX(exponent, 1) - top / 2 - fraction_bits);
  return bits >> (exponent_bits + fraction_bits) ? -size : size;
}

static void append_real(line *to, xrt_type type, const uint8_t *element) {
  static const struct {
    xrt_type type;
    int exponent_bits, fraction_bits, digits;
  } floats[] = {{XRT_TYPE_F16, 5, 10, 5},
                {XRT_TYPE_BF16, 8, 7, 4},
                {XRT_TYPE_F32, 8, 23, 8},
                {XRT_TYPE_F64, 11, 52, 16}};
  size_t size = xrt_type_size(type);
  uint64_t bits = 0;
  memcpy(&bits, element, size);
  for (size_t i = 0; i < XRT_COUNT(floats); i++) {
    if (floats[i].type != type) continue;
    append(to, "%.*g", floats[i].digits,
           binary_float(bits, floats[i].exponent_bits, floats[i].fraction_bits));
    return;
  }
  char family = xrt_type_name(type)[0];
  if (type == XRT_TYPE_PRED) {
    append(to, "%s", bits ? "true" : "false");
  } else if (family == 's') {
    int64_t value = (int8_t)element[size - 1] < 0 ? -1 : 0;
    memcpy(&value, element, size);
    append(to, "%" PRId64, value);
  } else {
    append(to, family == 'u' ? "%" PRIu64 : "0x%02" PRIx64, bits);
  }
}

static void append_element(line *to, xrt_type type, const uint8_t *element) {
  if (type != XRT_TYPE_C64 && type != XRT_TYPE_C128) {
    append_real(to, type, element);
    return;
  }
  xrt_type part = type == XRT_TYPE_C64 ? XRT_TYPE_F32 : XRT_TYPE_F64;
  append(to, "(");
  append_real(to, part, element);
  append(to, ", ");
  append_real(to, part, element + xrt_type_size(part));
  append(to, ")");
}

/* `next` counts the elements shown so far. */
static void append_block(line *to, const xrt_array *array, size_t dimension, size_t *next) {
  if (dimension == array->rank) {
    append_element(to, array->type, (const uint8_t *)array->data + (*next)++ * xrt_type_size(array->type));
    return;
  }
  append(to, "{");
  for (int64_t i = 0; array->size && i < array->dimensions[dimension]; i++) {
    if (i) append(to, ", ");
    if (*next >= MOST_ELEMENTS) {
      append(to, "...");
      break;
    }
    append_block(to, array, dimension + 1, next);
  }
  append(to, "}");
}

static void append_array(line *to, const xrt_array *array) {
  append(to, "%s[", xrt_type_name(array->type));
  for (size_t i = 0; i < array->rank; i++) append(to, "%s%" PRId64, i ? "," : "", array->dimensions[i]);
  append(to, "] ");
  size_t next = 0;
  append_block(to, array, 0, &next);
}

void xrt_line_format(char out_line[XRT_LINE_BYTES], const char *format, const xrt_array *arrays,
                     size_t count) {
  line to = {out_line, 0};
  out_line[0] = '\0';
  size_t unnamed = 0;
  while (*format && to.length < XRT_LINE_BYTES - 1) {
    char *end = NULL;
    size_t index =
        format[0] == '$' && isdigit((unsigned char)format[1]) ? strtoul(format + 1, &end, 10) : count;
    if (index >= count) {
      append(&to, "%c", *format++);
      continue;
    }
    append_array(&to, &arrays[index]);
    unnamed = XRT_MAX(unnamed, index + 1);
    format = end;
  }
  for (; unnamed < count; unnamed++) {
    append(&to, " ");
    append_array(&to, &arrays[unnamed]);
  }
}
