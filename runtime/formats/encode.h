/* Encoding a generated struct. Its lists hold messages that are already encoded. */
#pragma once

#include "runtime/base/arena.h"
#include "runtime/formats/field.h"

/* The bytes live in the arena. Their data is NULL if it has no room. */
xrt_bytes xrt_pb_encode(xrt_arena *arena, const pb_msgdesc_t *fields, const void *message);

/* The encoding half of xrt_pb_collect. Lists of numbers must be of varints. */
bool xrt_pb_emit(pb_ostream_t *output, const pb_field_t *field);
