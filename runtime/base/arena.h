/* Memory that is freed all at once. A zeroed arena is empty and has no limit. */
#pragma once

#include "runtime/base/bytes.h"
#include "runtime/base/error.h"

typedef struct xrt_arena_block xrt_arena_block;

typedef struct {
  xrt_arena_block *blocks;
  uint8_t *next;
  size_t left;
  size_t total;
  size_t limit; /* Allocations fail once the total would pass it; 0 for none. */
  bool hit_limit;
} xrt_arena;

/* Zeroed and 16-byte aligned; NULL only on failure, even for no elements. */
void *xrt_arena_allocate(xrt_arena *arena, size_t count, size_t size);
#define XRT_NEW(arena, type, count) ((type *)xrt_arena_allocate(arena, count, sizeof(type)))

/* Makes room for one more element in an array that has grown only through this call, and returns the
 * array's address, which may have changed. The new element is zeroed. */
void *xrt_arena_grow(xrt_arena *arena, void *array, size_t count, size_t size);

/* Adds a zeroed element to such an array and yields its address, or NULL with the array unchanged. */
#define XRT_APPEND(arena, array, count) \
  ((__typeof__(array))xrt_arena_append(arena, &(array), &(count), sizeof *(array)))
void *xrt_arena_append(xrt_arena *arena, void *array_address, size_t *count, size_t size);

/* NUL-terminated copies. Formatted text is cut at 1023 bytes. */
char *xrt_arena_string(xrt_arena *arena, xrt_bytes text);
char *xrt_arena_format(xrt_arena *arena, const char *format, ...) XRT_PRINTF(2);

void xrt_arena_free(xrt_arena *arena);
