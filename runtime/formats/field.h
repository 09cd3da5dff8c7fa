/* The types of generated fields that have no fixed size. A singular string, bytes or deferred message is an
 * xrt_bytes, whose data is NULL if the field is absent. */
#pragma once

#include <pb.h>

#include "runtime/base/bytes.h"

/* Repeated strings, or repeated messages that are still encoded. */
typedef struct {
  xrt_bytes *items;
  size_t count;
} xrt_pb_list;

/* Repeated integers, enums or booleans; or the bits of repeated floats or doubles. */
typedef struct {
  int64_t *values;
  size_t count;
} xrt_pb_numbers;
