/* The format of a jax.debug.print, which xrt.export stores as a list of pieces. */
#pragma once

#include <jansson.h>

#include "thunks/custom_call/line.h"
#include "thunks/support/staging/staging.h"

typedef struct {
  const struct xrt_print_piece *pieces;
  size_t count;
} xrt_print;

/* Checks the pieces against the call's arguments. */
xrt_status xrt_print_decode(xrt_decoder *decoder, const json_t *pieces, const xrt_staging *staging,
                            xrt_print *out_print);
/* Arrays look as NumPy's do, but are neither aligned in columns nor wrapped. */
void xrt_print_format(xrt_line *to, const xrt_print *print, const xrt_array *arguments);
