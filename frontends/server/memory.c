#include "frontends/server/memory.h"

#include <malloc.h>
#include <stddef.h>
#include <stdlib.h>

#include "frontends/server/traffic.h"

enum { MIB = 1 << 20 };

typedef union header {
  size_t size;
  max_align_t alignment;
} header;

static size_t limit = PTRDIFF_MAX;

void memory_set_limit(size_t bytes) {
  limit = bytes;
  /* Left alone, glibc raises these after one large request, and each thread's arena then keeps its memory. */
  (void)mallopt(M_MMAP_THRESHOLD, 4 * MIB);
  (void)mallopt(M_TRIM_THRESHOLD, 8 * MIB);
}

bool memory_reserve(size_t size, failure *why) {
  uint64_t held = traffic.buffered_bytes;
  do {
    if (size > limit - held) {
      return fail(why, FAILURE_UNAVAILABLE,
                  "the server is short of memory: requests hold %zu bytes, this one needs %zu more, and "
                  "--max-buffered-bytes is %zu",
                  (size_t)held, size, limit);
    }
  } while (!atomic_compare_exchange_weak(&traffic.buffered_bytes, &held, held + size));
  return true;
}

void memory_unreserve(size_t size) {
  traffic.buffered_bytes -= size;
}

void *memory_allocate(size_t size, failure *why) {
  if (!memory_reserve(size, why)) return NULL;
  header *block = malloc(sizeof *block + size);
  if (!block) {
    memory_unreserve(size);
    fail_for_memory(why);
    return NULL;
  }
  block->size = size;
  return block + 1;
}

void memory_free(void *block) {
  if (!block) return;
  header *start = (header *)block - 1;
  memory_unreserve(start->size);
  free(start);
}
