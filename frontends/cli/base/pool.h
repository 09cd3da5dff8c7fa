/* Memory and handles that last until the command ends. Running out of memory here ends it at once. */
#pragma once

#include "frontends/cli/base/report.h"

/* Zeroed, and never NULL. */
void *pool_allocate(size_t count, size_t size);
#define POOL_NEW(type, count) ((type *)pool_allocate(count, sizeof(type)))

/* Returns an array with room for a zeroed element after these `count`, which earlier calls made room for. */
void *pool_grow(void *array, size_t count, size_t size);

char *pool_format(const char *format, ...) PRINTF_LIKE(1);

/* Has pool_release call `destroy(object)`. */
void pool_adopt(void *object, void (*destroy)(void *object));

/* Frees everything, the newest first. */
void pool_release(void);

/* For what another allocator returned: ends the command if it is NULL. */
void *allocated(void *memory);
