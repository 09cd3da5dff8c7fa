/* Element types. */
#pragma once

#include "runtime/base/error.h"

/* The bits that hold a value: 4 for s4, 8 for pred, 0 for a token or a number that is no type. */
uint32_t xrt_type_bits(xrt_type type);

/* Which bit patterns of a float are no number. */
typedef enum {
  XRT_FLOAT_IEEE,
  XRT_FLOAT_NAN_IS_ONES,
  XRT_FLOAT_NAN_IS_NEGATIVE_ZERO,
  XRT_FLOAT_FINITE
} xrt_float_specials;

typedef struct {
  int exponent_bits, fraction_bits, bias;
  xrt_float_specials specials;
} xrt_float_format;

/* Of a float, or of each part of a complex number; NULL for any other type. */
const xrt_float_format *xrt_type_float_format(xrt_type type);

/* The reverse of xrt_type_name. */
xrt_type xrt_type_named(const char *name);

/* Fails unless each byte of a host array is a value of its type, as not all are for pred and for the types
 * below 8 bits. The role and the name are for the message. */
xrt_status xrt_type_check_values(xrt_type type, const void *array, size_t size, const char *role,
                                 const char *name, xrt_error *error);

static inline bool xrt_type_is_narrow_signed(xrt_type type) {
  return type == XRT_TYPE_S4 || type == XRT_TYPE_S2 || type == XRT_TYPE_S1;
}
