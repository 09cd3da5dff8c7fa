/* The cases of ThunkProto as JAX 0.9.0 writes them. */
#include "runtime/formats/wire.h"
#include "runtime/import/decoding.h"

enum { CUB_SORT_CASE = 31, REDUCE_SCATTER_CASE = 40, GROUP_CASE = 47 };

/* A ShapedSliceProto starts with this byte, and a bare slice never does. */
enum { FIRST_FIELD_IS_MESSAGE = 0x0a, FIRST_FIELD_IS_NUMBER = 0x08 };

static bool starts_with(xrt_bytes bytes, uint8_t byte) {
  return bytes.size && bytes.data[0] == byte;
}

/* Whether some field of the collective is a CollectiveBufferProto whose destination is a shaped slice. */
static bool has_shaped_buffer(xrt_bytes collective) {
  for (xrt_wire_field buffer; xrt_wire_take_field(&collective, &buffer);) {
    if (buffer.number != 2 && buffer.number != 3) continue;
    for (xrt_wire_field field; xrt_wire_take_field(&buffer.bytes, &field);) {
      if (field.number == 3 && starts_with(field.bytes, FIRST_FIELD_IS_MESSAGE)) return true;
    }
  }
  return false;
}

uint32_t xrt_legacy_case_number(uint32_t number, xrt_bytes payload) {
  if (number == GROUP_CASE) {
    return number + starts_with(payload, FIRST_FIELD_IS_MESSAGE);
  }
  bool is_collective = number >= REDUCE_SCATTER_CASE && number < GROUP_CASE;
  return number + (is_collective && !has_shaped_buffer(payload));
}

bool xrt_legacy_case_is_unreadable(uint32_t number, bool is_renumbered, xrt_bytes payload) {
  bool is_old_sort = number == CUB_SORT_CASE && starts_with(payload, FIRST_FIELD_IS_NUMBER);
  return is_old_sort || (is_renumbered && number <= GROUP_CASE);
}
