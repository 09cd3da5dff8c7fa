#include "runtime/base/map.h"

#include <highwayhash/c_bindings.h>

struct xrt_map_entry {
  xrt_bytes key;
  uint64_t hash; /* Never 0 in a used entry. */
  size_t value;
};

static uint64_t hash_of(xrt_bytes key) {
  /* Keyed by a randomised address, so that a file cannot be made of colliding names. */
  static const char anchor = 0;
  _Alignas(32) const HHKey secret = {(uintptr_t)&anchor, 1, 2, 3};
  return HighwayHash64(secret, (const char *)key.data, key.size) | (uint64_t)1 << 63;
}

static xrt_map_entry *locate(const xrt_map *map, xrt_bytes key, uint64_t hash) {
  for (size_t i = hash;; i++) {
    xrt_map_entry *entry = &map->entries[i & (map->capacity - 1)];
    if (!entry->hash || (entry->hash == hash && xrt_bytes_equal(entry->key, key))) return entry;
  }
}

static bool enlarge(xrt_map *map, xrt_arena *arena) {
  xrt_map larger = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 8};
  larger.entries = XRT_NEW(arena, xrt_map_entry, larger.capacity);
  if (!larger.entries) return false;
  for (size_t i = 0; i < map->capacity; i++) {
    const xrt_map_entry *entry = &map->entries[i];
    if (entry->hash) *locate(&larger, entry->key, entry->hash) = *entry;
  }
  *map = larger;
  return true;
}

bool xrt_map_find(const xrt_map *map, xrt_bytes key, size_t *out_value) {
  if (!map->count) return false;
  const xrt_map_entry *entry = locate(map, key, hash_of(key));
  if (entry->hash) *out_value = entry->value;
  return entry->hash != 0;
}

bool xrt_map_intern(xrt_map *map, xrt_arena *arena, xrt_bytes key, size_t *value) {
  if (2 * map->count >= map->capacity && !enlarge(map, arena)) return false;
  uint64_t hash = hash_of(key);
  xrt_map_entry *entry = locate(map, key, hash);
  if (!entry->hash) {
    *entry = (xrt_map_entry){key, hash, *value};
    map->count++;
  }
  *value = entry->value;
  return true;
}

bool xrt_map_intern_copy(xrt_map *map, xrt_arena *arena, xrt_bytes key, size_t *value) {
  if (xrt_map_find(map, key, value)) return true;
  key.data = (const uint8_t *)xrt_arena_string(arena, key);
  return key.data && xrt_map_intern(map, arena, key, value);
}

void *xrt_map_address(const xrt_map *map, xrt_bytes key) {
  size_t address = 0;
  (void)xrt_map_find(map, key, &address);
  return (void *)address;
}

void *xrt_map_object(xrt_map *map, xrt_arena *arena, xrt_bytes key, size_t size) {
  void *object = xrt_map_address(map, key);
  if (object) return object;
  object = xrt_arena_allocate(arena, 1, size);
  return object && xrt_map_intern_copy(map, arena, key, &(size_t){(uintptr_t)object}) ? object : NULL;
}
