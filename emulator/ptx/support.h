/* Failure, memory and names. A failure jumps to the enclosing ptx_try, so all memory comes from pools. */
#ifndef XRT_EMULATOR_PTX_SUPPORT_H
#define XRT_EMULATOR_PTX_SUPPORT_H

#include <setjmp.h>
#include <string.h>

#include "emulator/ptx/ptx.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static inline uint64_t align_up(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) & ~(alignment - 1);
}

typedef struct {
  jmp_buf jump;
  ptx_status status;
  ptx_error error;
} ptx_escape;

/* Calls `body`, and returns the status that it threw, or PTX_OK. `error` may be NULL. */
ptx_status ptx_try(ptx_escape *escape, void (*body)(void *), void *argument, ptx_error *error);
_Noreturn void ptx_throw(ptx_escape *escape, ptx_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* For failures outside a ptx_try. Returns PTX_OUT_OF_MEMORY. */
ptx_status ptx_out_of_memory(ptx_error *error);

typedef struct {
  ptx_escape *escape;
  struct ptx_chunk *chunks;
  uint8_t *next;
  size_t left;
} ptx_pool;

/* Zeroed, and aligned for any scalar. */
void *ptx_allocate(ptx_pool *pool, size_t size);
void *ptx_duplicate(ptx_pool *pool, const void *data, size_t size);
void ptx_pool_release(ptx_pool *pool);

#define PTX_ARRAY(type)     \
  struct {                  \
    type *items;            \
    size_t count, capacity; \
  }

void *ptx_grow(ptx_pool *pool, void *items, size_t item_size, size_t *capacity);

/* Appends an item and gives its address, which holds until the next push. */
#define PTX_PUSH(pool, array)                                                                            \
  ((array).count == (array).capacity                                                                     \
       ? (void)((array).items = ptx_grow(pool, (array).items, sizeof *(array).items, &(array).capacity)) \
       : (void)0,                                                                                        \
   &(array).items[(array).count++])

typedef struct {
  const char *start;
  size_t size;
} ptx_text;

/* The arguments for "%.*s". */
#define TEXT_ARGUMENTS(text) (int)((text).size < 120 ? (text).size : 120), (text).start

static inline bool text_is(ptx_text text, const char *string) {
  return text.size && text.start[0] == string[0] && strncmp(text.start, string, text.size) == 0 &&
         string[text.size] == '\0';
}

/* Maps a name within a numbered scope to a pointer. */
typedef struct {
  struct ptx_name *entries;
  size_t count, capacity;
} ptx_names;

void *ptx_names_find(const ptx_names *names, ptx_text name, uint32_t scope);
void ptx_names_set(ptx_names *names, ptx_pool *pool, ptx_text name, uint32_t scope, void *value);

#endif
