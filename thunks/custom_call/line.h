/* Lines of text that show arrays. */
#pragma once

#include <xrt.h>

enum { XRT_LINE_BYTES = 8192 };

/* Writes `format` with each $N replaced by array N, and then any arrays after the last one named. Long arrays
 * and long lines are cut short. */
void xrt_line_format(char out_line[XRT_LINE_BYTES], const char *format, const xrt_array *arrays,
                     size_t count);
