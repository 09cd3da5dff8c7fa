/* Reading protobuf messages field by field, in place and at any size. */
#pragma once

#include <pb.h>

#include "runtime/base/bytes.h"

typedef struct {
  uint32_t number;
  pb_wire_type_t type;
  uint64_t value;  /* For PB_WT_VARINT. */
  xrt_bytes bytes; /* For the other types. */
} xrt_wire_field;

/* These take from the front of `rest`. If it is too short or malformed they return false and leave it. */
bool xrt_wire_take(xrt_bytes *rest, uint64_t size, xrt_bytes *out_bytes);
bool xrt_wire_take_varint(xrt_bytes *rest, uint64_t *out_value);
bool xrt_wire_take_field(xrt_bytes *rest, xrt_wire_field *out_field);

/* Finds the last field with this number and type before the message ends or turns malformed. */
bool xrt_wire_find(xrt_bytes message, uint32_t number, pb_wire_type_t type, xrt_wire_field *out_field);
/* The same for a string or a nested message, which is empty if absent. */
xrt_bytes xrt_wire_find_bytes(xrt_bytes message, uint32_t number);

/* The unsigned integer in the first `size` bytes, which are at most 8. */
uint64_t xrt_little_endian(const uint8_t *data, size_t size);

static inline bool xrt_bytes_start_with(xrt_bytes bytes, const char *prefix) {
  size_t size = strlen(prefix);
  return bytes.size >= size && memcmp(bytes.data, prefix, size) == 0;
}
