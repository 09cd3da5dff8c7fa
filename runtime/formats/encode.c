#include "runtime/formats/encode.h"

#include <pb_encode.h>

static bool emit_bytes(pb_ostream_t *output, const pb_field_t *field, xrt_bytes bytes) {
  return pb_encode_tag(output, PB_WT_STRING, field->tag) && pb_encode_string(output, bytes.data, bytes.size);
}

bool xrt_pb_emit(pb_ostream_t *output, const pb_field_t *field) {
  if (PB_HTYPE(field->type) != PB_HTYPE_REPEATED) {
    const xrt_bytes *bytes = field->pData;
    return !bytes->data || emit_bytes(output, field, *bytes);
  }
  if (PB_LTYPE(field->type) == PB_LTYPE_BYTES) {
    const xrt_pb_list *list = field->pData;
    for (size_t i = 0; i < list->count; i++) {
      if (!emit_bytes(output, field, list->items[i])) return false;
    }
    return true;
  }
  const xrt_pb_numbers *numbers = field->pData;
  for (size_t i = 0; i < numbers->count; i++) {
    if (!pb_encode_tag(output, PB_WT_VARINT, field->tag)) return false;
    if (!pb_encode_varint(output, (uint64_t)numbers->values[i])) return false;
  }
  return true;
}

xrt_bytes xrt_pb_encode(xrt_arena *arena, const pb_msgdesc_t *fields, const void *message) {
  size_t size;
  if (!pb_get_encoded_size(&size, fields, message)) return (xrt_bytes){0};
  uint8_t *data = XRT_NEW(arena, uint8_t, size);
  pb_ostream_t output = pb_ostream_from_buffer(data, size);
  return data && pb_encode(&output, fields, message) ? (xrt_bytes){data, size} : (xrt_bytes){0};
}
