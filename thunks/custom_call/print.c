#include "thunks/custom_call/print.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "thunks/support/hlo/cell.h"

/* As in NumPy, a larger array shows only the ends of each axis. */
enum { MOST_ELEMENTS = 1000, EDGE_ELEMENTS = 3, WIDEST = 200 };

/* The part of Python's format specification that printf has too: [<>][+ ][0][width][.precision][type]. */
typedef struct {
  char alignment, sign, type;
  bool pads_with_zeros;
  int width, precision; /* The precision is -1 if it is absent. */
} number_format;

typedef struct xrt_print_piece {
  const char *text; /* If NULL, the piece is an argument, or the part of it at an index. */
  size_t argument;
  size_t index_rank, first, count; /* In elements. */
  number_format format;
} piece;

static char take_one_of(const char **text, const char *choices) {
  return **text && strchr(choices, **text) ? *(*text)++ : '\0';
}

static int take_number(const char **text) {
  int number = 0;
  for (char digit; (digit = take_one_of(text, "0123456789"));)
    number = XRT_MIN(10 * number + digit - '0', WIDEST);
  return number;
}

/* A specification with any other part is ignored. */
static number_format parse_format(const char *text) {
  number_format format = {.alignment = take_one_of(&text, "<>")};
  format.sign = take_one_of(&text, "+ ");
  format.pads_with_zeros = take_one_of(&text, "0");
  format.width = take_number(&text);
  format.precision = take_one_of(&text, ".") ? take_number(&text) : -1;
  format.type = take_one_of(&text, "dxefg%");
  return *text ? (number_format){.precision = -1} : format;
}

static bool read_argument(const json_t *entry, const xrt_staging *staging, piece *out) {
  const json_t *argument = json_object_get(entry, "argument"), *index = json_object_get(entry, "index");
  out->argument = (size_t)json_integer_value(argument);
  if (!json_is_integer(argument) || out->argument >= staging->argument_count) return false;
  const xrt_tensor_info *tensor = &staging->buffers[out->argument].tensor;
  out->index_rank = json_array_size(index);
  out->count = tensor->element_count;
  if (out->index_rank > tensor->rank) return false;
  for (size_t i = 0; i < out->index_rank; i++) {
    json_int_t position = json_integer_value(json_array_get(index, i));
    if (position < 0 || position >= tensor->dimensions[i]) return false;
    out->count /= (size_t)tensor->dimensions[i];
    out->first += (size_t)position * out->count;
  }
  const char *format = json_string_value(json_object_get(entry, "format"));
  out->format = parse_format(format ? format : "");
  return true;
}

xrt_status xrt_print_decode(xrt_decoder *decoder, const json_t *pieces, const xrt_staging *staging,
                            xrt_print *out_print) {
  piece *decoded = XRT_NEW(decoder->arena, piece, json_array_size(pieces));
  if (!decoded) return xrt_fail_memory(decoder->error);
  *out_print = (xrt_print){decoded, json_array_size(pieces)};
  for (size_t i = 0; i < out_print->count; i++) {
    const json_t *entry = json_array_get(pieces, i);
    if (json_is_string(entry)) {
      decoded[i].text = xrt_arena_string(decoder->arena, xrt_bytes_of(json_string_value(entry)));
      if (!decoded[i].text) return xrt_fail_memory(decoder->error);
    } else if (!read_argument(entry, staging, &decoded[i])) {
      return xrt_malformed(decoder, "piece %zu of its print is neither text nor one of its arguments", i);
    }
  }
  return XRT_OK;
}

enum { NUMBER_BYTES = 640 };

/* With the fewest digits that read back as the same value. `point` follows a whole number. */
static void write_shortest(char text[NUMBER_BYTES], xrt_type type, double value, const char *point) {
  /* NumPy shows bf16 through f32, with 6 digits at most. */
  if (!isfinite(value) || type == XRT_TYPE_BF16) {
    (void)snprintf(text, NUMBER_BYTES, "%g", isnan(value) ? fabs(value) : value);
    return;
  }
  int decimals = -1;
  do {
    (void)snprintf(text, NUMBER_BYTES, "%.*e", ++decimals, value);
  } while (decimals < 16 && xrt_cell_round(type, (xrt_cell){.real = strtod(text, NULL)}).real != value);
  int exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);
  if (exponent < -4 || exponent >= 16) return;
  decimals = XRT_MAX(decimals - exponent, 0);
  (void)snprintf(text, NUMBER_BYTES, "%.*f%s", decimals, value, decimals ? "" : point);
}

static void write_real(char text[NUMBER_BYTES], double value, const number_format *format) {
  int precision = format->precision < 0 ? 6 : format->precision;
  if (isnan(value)) value = fabs(value);
  if (format->type == 'e') {
    (void)snprintf(text, NUMBER_BYTES, "%.*e", precision, value);
  } else if (format->type == 'f') {
    (void)snprintf(text, NUMBER_BYTES, "%.*f", precision, value);
  } else if (format->type == '%') {
    (void)snprintf(text, NUMBER_BYTES, "%.*f%%", precision, 100 * value);
  } else {
    (void)snprintf(text, NUMBER_BYTES, "%.*g", precision, value);
  }
}

static void write_number(char text[NUMBER_BYTES], xrt_type type, xrt_cell cell, const number_format *format,
                         const char *point) {
  xrt_cell_class class = xrt_cell_class_of(type);
  bool is_negative = class == XRT_CELL_SIGNED && cell.integer < 0;
  if (format->precision >= 0 || (format->type && strchr("efg%", format->type))) {
    write_real(text, xrt_cell_convert(type, XRT_TYPE_F64, cell).real, format);
  } else if (class == XRT_CELL_REAL) {
    write_shortest(text, type, cell.real, point);
  } else if (type == XRT_TYPE_PRED && !format->type) {
    (void)snprintf(text, NUMBER_BYTES, "%s", cell.bits ? "True" : "False");
  } else {
    (void)snprintf(text, NUMBER_BYTES, format->type == 'x' ? "%s%" PRIx64 : "%s%" PRIu64,
                   is_negative ? "-" : "", is_negative ? -cell.bits : cell.bits);
  }
}

static void append_number(xrt_line *to, xrt_type type, const uint8_t *element, const number_format *format,
                          const char *point) {
  if (!xrt_cell_class_of(type)) {
    xrt_line_append_element(to, type, element);
    return;
  }
  char text[NUMBER_BYTES];
  write_number(text, type, xrt_cell_load(type, element), format, point);
  char sign[2] = {text[0] == '-' ? '-' : format->sign};
  const char *digits = text + (text[0] == '-');
  int padding = XRT_MAX(format->width - (int)(strlen(sign) + strlen(digits)), 0);
  bool is_left = format->alignment == '<';
  xrt_line_append(to, "%*s%s", is_left || format->pads_with_zeros ? 0 : padding, "", sign);
  for (int i = 0; !is_left && format->pads_with_zeros && i < padding; i++) xrt_line_append(to, "0");
  xrt_line_append(to, "%s%*s", digits, is_left ? padding : 0, "");
}

/* Appends the `count` elements at `data`, which span the array's dimensions from `dimension` on. */
static void append_block(xrt_line *to, const piece *at, const xrt_array *array, size_t dimension,
                         const uint8_t *data, size_t count) {
  if (dimension == array->rank) {
    append_number(to, array->type, data, &at->format, dimension == at->index_rank ? ".0" : ".");
    return;
  }
  size_t length = count ? (size_t)array->dimensions[dimension] : 0;
  bool is_summary = at->count > MOST_ELEMENTS && length > 2 * EDGE_ELEMENTS;
  xrt_line_append(to, "[");
  for (size_t i = 0; i < length && to->length < XRT_LINE_BYTES - 1; i++) {
    for (size_t axis = dimension + 1; i && axis < array->rank; axis++) xrt_line_append(to, "\n");
    if (i)
      xrt_line_append(to, "%*s", dimension + 1 < array->rank ? (int)(dimension - at->index_rank) + 1 : 1, "");
    if (is_summary && i == EDGE_ELEMENTS) {
      xrt_line_append(to, "...");
      i = length - EDGE_ELEMENTS - 1;
      continue;
    }
    size_t inner = count / length;
    append_block(to, at, array, dimension + 1, data + i * inner * xrt_type_size(array->type), inner);
  }
  xrt_line_append(to, "]");
}

void xrt_print_format(xrt_line *to, const xrt_print *print, const xrt_array *arguments) {
  for (const piece *at = print->pieces; at < print->pieces + print->count; at++) {
    if (at->text) {
      xrt_line_append(to, "%s", at->text);
      continue;
    }
    const xrt_array *array = &arguments[at->argument];
    const uint8_t *data = (const uint8_t *)array->data + at->first * xrt_type_size(array->type);
    append_block(to, at, array, at->index_rank, data, at->count);
  }
}
