#include "frontends/cli/arrays/elements.h"

#include <string.h>

element_kind kind_of(xrt_type type) {
  switch (xrt_type_name(type)[0]) {
    case 'p':
      return ELEMENT_BOOLEAN;
    case 's':
      return ELEMENT_SIGNED;
    case 'u':
      return ELEMENT_UNSIGNED;
    case 'c':
      return ELEMENT_COMPLEX;
    default:
      return ELEMENT_FLOAT;
  }
}

xrt_type carrier_type(xrt_type type) {
  if (xrt_type_size(type) != 1 || xrt_safetensors_type_name(type)) return type;
  return kind_of(type) == ELEMENT_SIGNED ? XRT_TYPE_S8 : XRT_TYPE_U8;
}

uint64_t integer_at(xrt_type type, const void *array, size_t index) {
  size_t size = xrt_type_size(type);
  uint64_t bits = 0;
  memcpy(&bits, (const char *)array + index * size, size);
  uint64_t sign = kind_of(type) == ELEMENT_SIGNED ? UINT64_C(1) << (8 * size - 1) : 0;
  return (bits ^ sign) - sign;
}
