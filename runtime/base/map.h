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
/* The same for a key that does not last: a new one is copied into the arena. */
bool xrt_map_intern_copy(xrt_map *map, xrt_arena *arena, xrt_bytes key, size_t *value);

/* A variable's bytes as a key. */
#define XRT_KEY(variable) ((xrt_bytes){(const uint8_t *)&(variable), sizeof(variable)})

/* For a map of addresses: NULL for a key that it lacks. */
void *xrt_map_address(const xrt_map *map, xrt_bytes key);
/* The key's zeroed object of `size` bytes, which is made on first use; NULL when out of memory. */
void *xrt_map_object(xrt_map *map, xrt_arena *arena, xrt_bytes key, size_t size);
