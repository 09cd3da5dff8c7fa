/* Decoding one protobuf message into its generated struct. */
#pragma once

#include "runtime/base/arena.h"
#include "runtime/formats/field.h"

/* Merges the bytes into `message`, which starts zeroed. Lists go to the arena; everything else is a view.
 * Unless NULL, `out_unknown` gets the first field number that the message or one inside it does not know,
 * and is otherwise left alone. */
xrt_status xrt_pb_decode(xrt_arena *arena, xrt_bytes bytes, const pb_msgdesc_t *fields, void *message,
                         uint32_t *out_unknown, xrt_error *error);

#define XRT_PB_DECODE(arena, bytes, type, message, error) \
  xrt_pb_decode(arena, bytes, type##_fields, (type *){message}, NULL, error)
