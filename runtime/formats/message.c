#include "runtime/formats/message.h"

#include <pb_common.h>
#include <pb_decode.h>

#include "proto/data.pb.h" /* Each generated header declares xrt_pb_collect. */

#include "runtime/formats/encode.h"
#include "runtime/formats/wire.h"

/* nanopb's per-message callback has no argument for state. */
static _Thread_local struct {
  xrt_arena *arena;
  bool is_out_of_memory;
} collecting;

static bool append_view(xrt_pb_list *list, xrt_bytes view) {
  xrt_bytes *added = XRT_APPEND(collecting.arena, list->items, list->count);
  collecting.is_out_of_memory = !added;
  if (added) *added = view;
  return added != NULL;
}

static bool read_number(pb_istream_t *input, pb_type_t type, uint64_t *out_value) {
  if (PB_LTYPE(type) == PB_LTYPE_FIXED64) return pb_decode_fixed64(input, out_value);
  if (PB_LTYPE(type) != PB_LTYPE_FIXED32) return pb_decode_varint(input, out_value);
  uint32_t bits = 0;
  bool is_read = pb_decode_fixed32(input, &bits);
  *out_value = bits;
  return is_read;
}

static bool append_numbers(xrt_pb_numbers *numbers, pb_istream_t *input, pb_type_t type) {
  while (input->bytes_left) {
    uint64_t value;
    if (!read_number(input, type, &value)) return false;
    int64_t *added = XRT_APPEND(collecting.arena, numbers->values, numbers->count);
    collecting.is_out_of_memory = !added;
    if (!added) return false;
    *added = (int64_t)value;
  }
  return true;
}

static bool is_number(pb_type_t type) {
  return PB_LTYPE(type) <= PB_LTYPE_LAST_PACKABLE;
}

bool xrt_pb_collect(pb_istream_t *istream, pb_ostream_t *ostream, const pb_field_t *field) {
  if (!istream) return xrt_pb_emit(ostream, field);
  if (is_number(field->type)) return append_numbers(field->pData, istream, field->type);
  xrt_bytes view = {istream->state, istream->bytes_left};
  if (PB_HTYPE(field->type) != PB_HTYPE_REPEATED) {
    *(xrt_bytes *)field->pData = view;
  } else if (!append_view(field->pData, view)) {
    return false;
  }
  return pb_read(istream, NULL, view.size);
}

/* Does what nanopb leaves out: noticing unknown fields, and checking wire types for callbacks, which would
 * otherwise be handed a view of nanopb's stack. Generated structs do not recurse, which bounds the depth. */
static xrt_status check_fields(xrt_bytes bytes, const pb_msgdesc_t *fields, void *message,
                               uint32_t *out_unknown, xrt_error *error) {
  pb_field_iter_t field;
  bool has_fields = pb_field_iter_begin(&field, fields, message);
  for (xrt_wire_field entry; xrt_wire_take_field(&bytes, &entry);) {
    if (!has_fields || !pb_field_iter_find(&field, entry.number)) {
      if (out_unknown && !*out_unknown) *out_unknown = entry.number;
    } else if (!is_number(field.type) && entry.type != PB_WT_STRING) {
      return xrt_fail(error, XRT_MALFORMED, "damaged message: field %u has the wrong wire type",
                      entry.number);
    } else if (PB_LTYPE_IS_SUBMSG(field.type)) {
      XRT_TRY(check_fields(entry.bytes, field.submsg_desc, field.pData, out_unknown, error));
    }
  }
  return bytes.size ? xrt_fail(error, XRT_MALFORMED, "damaged or truncated message") : XRT_OK;
}

xrt_status xrt_pb_decode(xrt_arena *arena, xrt_bytes bytes, const pb_msgdesc_t *fields, void *message,
                         uint32_t *out_unknown, xrt_error *error) {
  if (!bytes.size) return XRT_OK;
  XRT_TRY(check_fields(bytes, fields, message, out_unknown, error));
  collecting.arena = arena;
  collecting.is_out_of_memory = false;
  pb_istream_t input = pb_istream_from_buffer(bytes.data, bytes.size);
  if (pb_decode_ex(&input, fields, message, PB_DECODE_NOINIT)) return XRT_OK;
  if (collecting.is_out_of_memory) return xrt_fail_memory(error);
  return xrt_fail(error, XRT_MALFORMED, "damaged message: %s", PB_GET_ERROR(&input));
}
