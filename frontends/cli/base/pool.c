#include "frontends/cli/base/pool.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct pool_entry {
  struct pool_entry *previous;
  void *object;
  void (*destroy)(void *object);
} pool_entry;

static pool_entry *newest;

void *allocated(void *memory) {
  if (memory) return memory;
  report("out of host memory");
  exit(EXIT_FAILURE);
}

void pool_adopt(void *object, void (*destroy)(void *object)) {
  pool_entry *entry = allocated(malloc(sizeof *entry));
  *entry = (pool_entry){newest, object, destroy};
  newest = entry;
}

void *pool_allocate(size_t count, size_t size) {
  void *memory = allocated(count && size ? calloc(count, size) : calloc(1, 1));
  pool_adopt(memory, free);
  return memory;
}

void *pool_grow(void *array, size_t count, size_t size) {
  bool is_full = (count & (count - 1)) == 0;
  if (!is_full) return array;
  void *larger = pool_allocate(count ? 2 * count : 1, size);
  return count ? memcpy(larger, array, count * size) : larger;
}

char *pool_format(const char *format, ...) {
  char *text;
  va_list arguments;
  va_start(arguments, format);
  if (vasprintf(&text, format, arguments) < 0) text = NULL;
  va_end(arguments);
  pool_adopt(allocated(text), free);
  return text;
}

void pool_release(void) {
  while (newest) {
    pool_entry entry = *newest;
    free(newest);
    newest = entry.previous;
    entry.destroy(entry.object);
  }
}
