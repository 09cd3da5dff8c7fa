#include "runtime/formats/wire.h"

#include <pb_decode.h>

enum { MAX_FIELD_NUMBER = (1 << 29) - 1 };

bool xrt_wire_take(xrt_bytes *rest, uint64_t size, xrt_bytes *out_bytes) {
  if (size > rest->size) return false;
  *out_bytes = (xrt_bytes){rest->data, size};
  if (size) *rest = (xrt_bytes){rest->data + size, rest->size - size};
  return true;
}

bool xrt_wire_take_varint(xrt_bytes *rest, uint64_t *out_value) {
  xrt_bytes taken;
  /* Nearly every tag and length is one byte. */
  if (rest->size && rest->data[0] < 0x80) {
    *out_value = rest->data[0];
    return xrt_wire_take(rest, 1, &taken);
  }
  pb_istream_t stream = pb_istream_from_buffer(rest->data, rest->size);
  return pb_decode_varint(&stream, out_value) && xrt_wire_take(rest, rest->size - stream.bytes_left, &taken);
}

static bool take_value(xrt_bytes *rest, xrt_wire_field *field) {
  uint64_t size;
  switch (field->type) {
    case PB_WT_VARINT:
      return xrt_wire_take_varint(rest, &field->value);
    case PB_WT_STRING:
      /* nanopb's own substreams stop at 4 GiB. */
      return xrt_wire_take_varint(rest, &size) && xrt_wire_take(rest, size, &field->bytes);
    case PB_WT_64BIT:
      return xrt_wire_take(rest, sizeof(uint64_t), &field->bytes);
    case PB_WT_32BIT:
      return xrt_wire_take(rest, sizeof(uint32_t), &field->bytes);
    default:
      return false;
  }
}

bool xrt_wire_take_field(xrt_bytes *rest, xrt_wire_field *out_field) {
  xrt_bytes after = *rest;
  uint64_t tag;
  if (!xrt_wire_take_varint(&after, &tag) || tag >> 3 == 0 || tag >> 3 > MAX_FIELD_NUMBER) return false;
  *out_field = (xrt_wire_field){.number = (uint32_t)(tag >> 3), .type = (pb_wire_type_t)(tag & 7)};
  if (!take_value(&after, out_field)) return false;
  *rest = after;
  return true;
}

bool xrt_wire_find(xrt_bytes message, uint32_t number, pb_wire_type_t type, xrt_wire_field *out_field) {
  bool is_found = false;
  for (xrt_wire_field field; xrt_wire_take_field(&message, &field);) {
    if (field.number != number || field.type != type) continue;
    *out_field = field;
    is_found = true;
  }
  return is_found;
}

xrt_bytes xrt_wire_find_bytes(xrt_bytes message, uint32_t number) {
  xrt_wire_field field;
  return xrt_wire_find(message, number, PB_WT_STRING, &field) ? field.bytes : (xrt_bytes){0};
}

uint64_t xrt_little_endian(const uint8_t *data, size_t size) {
  uint64_t value = 0;
  while (size) value = value << 8 | data[--size];
  return value;
}
