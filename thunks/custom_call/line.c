#include "thunks/custom_call/line.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/base/bytes.h"
#include "runtime/base/error.h"
#include "thunks/support/hlo/cell.h"

enum { MOST_ELEMENTS = 256 };

void xrt_line_append(xrt_line *to, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(to->text + to->length, XRT_LINE_BYTES - to->length, format, arguments);
  va_end(arguments);
  to->length = XRT_MIN(to->length + (size_t)XRT_MAX(length, 0), XRT_LINE_BYTES - 1);
}

static void append_real(xrt_line *to, xrt_type type, const uint8_t *element) {
  static const int digits[] = {
      [XRT_TYPE_F16] = 5, [XRT_TYPE_BF16] = 4, [XRT_TYPE_F32] = 8, [XRT_TYPE_F64] = 16};
  char family = xrt_type_name(type)[0];
  /* Narrower types take a byte each. */
  if (!xrt_cell_class_of(type)) type = family == 's' ? XRT_TYPE_S8 : XRT_TYPE_U8;
  xrt_cell cell = xrt_cell_load(type, element);
  if (xrt_cell_class_of(type) == XRT_CELL_REAL) {
    xrt_line_append(to, "%.*g", digits[type], cell.real);
  } else if (type == XRT_TYPE_PRED) {
    xrt_line_append(to, "%s", cell.bits ? "true" : "false");
  } else if (family == 's') {
    xrt_line_append(to, "%" PRId64, cell.integer);
  } else {
    xrt_line_append(to, family == 'u' ? "%" PRIu64 : "0x%02" PRIx64, cell.bits);
  }
}

void xrt_line_append_element(xrt_line *to, xrt_type type, const uint8_t *element) {
  if (type != XRT_TYPE_C64 && type != XRT_TYPE_C128) {
    append_real(to, type, element);
    return;
  }
  xrt_type part = type == XRT_TYPE_C64 ? XRT_TYPE_F32 : XRT_TYPE_F64;
  xrt_line_append(to, "(");
  append_real(to, part, element);
  xrt_line_append(to, ", ");
  append_real(to, part, element + xrt_type_size(part));
  xrt_line_append(to, ")");
}

/* `next` counts the elements shown so far. */
static void append_block(xrt_line *to, const xrt_array *array, size_t dimension, size_t *next) {
  if (dimension == array->rank) {
    xrt_line_append_element(to, array->type,
                            (const uint8_t *)array->data + (*next)++ * xrt_type_size(array->type));
    return;
  }
  xrt_line_append(to, "{");
  for (int64_t i = 0; array->size && i < array->dimensions[dimension]; i++) {
    if (i) xrt_line_append(to, ", ");
    if (*next >= MOST_ELEMENTS) {
      xrt_line_append(to, "...");
      break;
    }
    append_block(to, array, dimension + 1, next);
  }
  xrt_line_append(to, "}");
}

static void append_array(xrt_line *to, const xrt_array *array) {
  xrt_line_append(to, "%s[", xrt_type_name(array->type));
  for (size_t i = 0; i < array->rank; i++)
    xrt_line_append(to, "%s%" PRId64, i ? "," : "", array->dimensions[i]);
  xrt_line_append(to, "] ");
  size_t next = 0;
  append_block(to, array, 0, &next);
}

void xrt_line_format(xrt_line *to, const char *format, const xrt_array *arrays, size_t count) {
  size_t unnamed = 0;
  while (*format && to->length < XRT_LINE_BYTES - 1) {
    char *end = NULL;
    size_t index =
        format[0] == '$' && isdigit((unsigned char)format[1]) ? strtoul(format + 1, &end, 10) : count;
    if (index >= count) {
      xrt_line_append(to, "%c", *format++);
      continue;
    }
    append_array(to, &arrays[index]);
    unnamed = XRT_MAX(unnamed, index + 1);
    format = end;
  }
  for (; unnamed < count; unnamed++) {
    xrt_line_append(to, " ");
    append_array(to, &arrays[unnamed]);
  }
}
