/* The values in host arrays. */
#pragma once

#include <xrt.h>

typedef enum {
  ELEMENT_BOOLEAN,
  ELEMENT_SIGNED,
  ELEMENT_UNSIGNED,
  ELEMENT_FLOAT,
  ELEMENT_COMPLEX
} element_kind;

element_kind kind_of(xrt_type type);

/* The type under which files store this one: s8 or u8 for the narrow types that they have no name for. */
xrt_type carrier_type(xrt_type type);

/* An integer's or a boolean's value, sign-extended if its type is signed. */
uint64_t integer_at(xrt_type type, const void *array, size_t index);
