#include "runtime/base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { ALIGNMENT = 16, FIRST_CAPACITY = 4 };

/* In tests each allocation can be a block of its own, so that overruns are seen and each can be made to fail.
 */
#if defined(__SANITIZE_ADDRESS__) || defined(XRT_UNPOOLED_ARENAS)
enum { BLOCK_BYTES = 0 };
#else
enum { BLOCK_BYTES = 16 << 10 };
#endif

struct xrt_arena_block {
  xrt_arena_block *previous;
  _Alignas(ALIGNMENT) uint8_t data[];
};

static uint8_t *add_block(xrt_arena *arena, size_t bytes) {
  if (arena->limit && (arena->total > arena->limit || bytes > arena->limit - arena->total)) {
    arena->hit_limit = true;
    return NULL;
  }
  xrt_arena_block *block = calloc(1, sizeof *block + bytes);
  if (!block) return NULL;
  block->previous = arena->blocks;
  arena->blocks = block;
  arena->total += bytes;
  return block->data;
}

void *xrt_arena_allocate(xrt_arena *arena, size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 2) return NULL;
  if (bytes + 1 > BLOCK_BYTES / 4) return add_block(arena, bytes);
  bytes = xrt_align_up(XRT_MAX(bytes, 1), ALIGNMENT);
  if (bytes > arena->left) {
    uint8_t *block = add_block(arena, BLOCK_BYTES);
    if (!block) return NULL;
    arena->next = block;
    arena->left = BLOCK_BYTES;
  }
  void *result = arena->next;
  arena->next += bytes;
  arena->left -= bytes;
  return result;
}

void *xrt_arena_grow(xrt_arena *arena, void *array, size_t count, size_t size) {
  /* The capacity is implied: the next power of two. */
  bool is_full = count == 0 || (count >= FIRST_CAPACITY && (count & (count - 1)) == 0);
  if (!is_full) return array;
  void *larger = xrt_arena_allocate(arena, XRT_MAX(2 * count, FIRST_CAPACITY), size);
  if (larger && count) memcpy(larger, array, count * size);
  return larger;
}

void *xrt_arena_append(xrt_arena *arena, void *array_address, size_t *count, size_t size) {
  uint8_t *array;
  memcpy(&array, array_address, sizeof array);
  array = xrt_arena_grow(arena, array, *count, size);
  if (!array) return NULL;
  memcpy(array_address, &array, sizeof array);
  return array + (*count)++ * size;
}

char *xrt_arena_string(xrt_arena *arena, xrt_bytes text) {
  char *copy = xrt_arena_allocate(arena, text.size + 1, 1);
  if (copy && text.size) memcpy(copy, text.data, text.size);
  return copy;
}

char *xrt_arena_format(xrt_arena *arena, const char *format, ...) {
  char text[1024];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  return xrt_arena_string(arena, xrt_bytes_of(text));
}

void xrt_arena_free(xrt_arena *arena) {
  while (arena->blocks) {
    xrt_arena_block *previous = arena->blocks->previous;
    free(arena->blocks);
    arena->blocks = previous;
  }
  *arena = (xrt_arena){0};
}
