#include "emulator/ptx/support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { CHUNK_BYTES = 8192 };

struct ptx_chunk {
  struct ptx_chunk *previous;
  max_align_t data[];
};

struct ptx_name {
  ptx_text name;
  uint32_t scope;
  void *value;
};

ptx_status ptx_try(ptx_escape *escape, void (*body)(void *), void *argument, ptx_error *error) {
  if (setjmp(escape->jump)) {
    if (error) *error = escape->error;
    return escape->status;
  }
  body(argument);
  return PTX_OK;
}

void ptx_throw(ptx_escape *escape, ptx_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(escape->error.message, sizeof escape->error.message, format, arguments);
  va_end(arguments);
  for (char *tab = escape->error.message; (tab = strchr(tab, '\t'));) *tab = ' '; /* from quoted PTX */
  escape->status = status;
  longjmp(escape->jump, 1);
}

ptx_status ptx_out_of_memory(ptx_error *error) {
  if (error) *error = (ptx_error){"out of host memory"};
  return PTX_OUT_OF_MEMORY;
}

static void *add_chunk(ptx_pool *pool, size_t size) {
  struct ptx_chunk *chunk = calloc(1, sizeof *chunk + size);
  if (!chunk) ptx_throw(pool->escape, PTX_OUT_OF_MEMORY, "out of host memory for %zu bytes", size);
  chunk->previous = pool->chunks;
  pool->chunks = chunk;
  return chunk->data;
}

void *ptx_allocate(ptx_pool *pool, size_t size) {
  size = align_up(size ? size : 1, _Alignof(max_align_t));
  if (size > CHUNK_BYTES / 4) return add_chunk(pool, size);
  if (size > pool->left) {
    pool->next = add_chunk(pool, CHUNK_BYTES);
    pool->left = CHUNK_BYTES;
  }
  pool->left -= size;
  pool->next += size;
  return pool->next - size;
}

void *ptx_duplicate(ptx_pool *pool, const void *data, size_t size) {
  void *copy = ptx_allocate(pool, size);
  return size ? memcpy(copy, data, size) : copy;
}

void ptx_pool_release(ptx_pool *pool) {
  while (pool->chunks) {
    struct ptx_chunk *chunk = pool->chunks;
    pool->chunks = chunk->previous;
    free(chunk);
  }
  pool->left = 0;
}

void *ptx_grow(ptx_pool *pool, void *items, size_t item_size, size_t *capacity) {
  const size_t larger = *capacity ? *capacity * 2 : 16;
  void *grown = ptx_allocate(pool, larger * item_size);
  if (items) memcpy(grown, items, *capacity * item_size);
  *capacity = larger;
  return grown;
}

static struct ptx_name *find_entry(const ptx_names *names, ptx_text name, uint32_t scope) {
  uint32_t hash = scope * 0x9e3779b9u;
  for (size_t i = 0; i < name.size; i++) hash = (hash ^ (uint8_t)name.start[i]) * 0x01000193u;
  for (hash ^= hash >> 15;; hash++) {
    struct ptx_name *entry = &names->entries[hash & (names->capacity - 1)];
    if (!entry->value || (entry->scope == scope && entry->name.size == name.size &&
                          memcmp(entry->name.start, name.start, name.size) == 0)) {
      return entry;
    }
  }
}

void *ptx_names_find(const ptx_names *names, ptx_text name, uint32_t scope) {
  return names->count ? find_entry(names, name, scope)->value : NULL;
}

void ptx_names_set(ptx_names *names, ptx_pool *pool, ptx_text name, uint32_t scope, void *value) {
  if (names->count * 2 >= names->capacity) {
    ptx_names larger = {.count = names->count, .capacity = names->capacity ? names->capacity * 4 : 16};
    larger.entries = ptx_allocate(pool, larger.capacity * sizeof *larger.entries);
    for (size_t i = 0; i < names->capacity; i++) {
      const struct ptx_name *old = &names->entries[i];
      if (old->value) *find_entry(&larger, old->name, old->scope) = *old;
    }
    *names = larger;
  }
  struct ptx_name *entry = find_entry(names, name, scope);
  names->count += !entry->value;
  *entry = (struct ptx_name){name, scope, value};
}
