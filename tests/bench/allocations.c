#include "tests/bench/allocations.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static _Atomic bool counting;
static _Atomic uint64_t allocations;

void allocations_start_counting(void) {
  counting = true;
}

uint64_t allocations_counted(void) {
  return allocations;
}

static void note(void) {
  if (counting) allocations++;
}

#define REPLACES_LIBC __attribute__((visibility("default")))

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */

REPLACES_LIBC void *malloc(size_t size) {
  note();
  return __libc_malloc(size);
}

REPLACES_LIBC void *calloc(size_t count, size_t size) {
  note();
  return __libc_calloc(count, size);
}

REPLACES_LIBC void *realloc(void *memory, size_t size) {
  note();
  return __libc_realloc(memory, size);
}

REPLACES_LIBC void *aligned_alloc(size_t alignment, size_t size) {
  note();
  return __libc_memalign(alignment, size);
}

REPLACES_LIBC int posix_memalign(void **out_memory, size_t alignment, size_t size) {
  *out_memory = aligned_alloc(alignment, size);
  return *out_memory ? 0 : ENOMEM;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
