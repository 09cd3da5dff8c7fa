/* A hash map from bytes to numbers, in an arena. A zeroed map is empty. */
#pragma once

#include "runtime/base/arena.h"

typedef struct xrt_map_entry xrt_map_entry;

typedef struct {
  xrt_map_entry *entries;
  size_t count, capacity;
} xrt_map;

bool xrt_map_find(const xrt_map *map, xrt_bytes key, size_t *out_value);

/* Gives the key's value in `value`, first storing that as its value if the key is new. The map keeps the
 * key as a view. Returns false when out of memory. */
bool xrt_map_intern(xrt_map *map, xrt_arena *arena, xrt_bytes key, size_t *value);
