/* Lines of text that show arrays. */
#pragma once

#include <xrt.h>

#include "runtime/base/error.h"

enum { XRT_LINE_BYTES = 16384 };

/* Text that does not fit is cut off. */
typedef struct {
  size_t length;
  char text[XRT_LINE_BYTES];
} xrt_line;

static inline void xrt_line_start(xrt_line *line) {
  line->length = 0;
  line->text[0] = '\0';
}

void xrt_line_append(xrt_line *to, const char *format, ...) XRT_PRINTF(2);
/* Appends one element as XLA shows it. Types of a byte that are no integers are shown in hexadecimal. */
void xrt_line_append_element(xrt_line *to, xrt_type type, const uint8_t *element);

/* Appends `format` with each $N replaced by array N, and then any arrays after the last one named. Long
 * arrays are cut short. */
void xrt_line_format(xrt_line *to, const char *format, const xrt_array *arrays, size_t count);
