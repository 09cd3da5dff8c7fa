#include "runtime/base/pages.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MIN_TAKEN_BYTES = 1 << 16 };

static void advise(const uint8_t *memory, size_t size, int advice) {
  size_t skew = (uintptr_t)memory % (size_t)getpagesize();
  (void)madvise((void *)(memory - skew), size + skew, advice);
}

void xrt_pages_take(void *memory, size_t size) {
#ifdef MADV_POPULATE_WRITE
  if (size >= MIN_TAKEN_BYTES) advise(memory, size, MADV_POPULATE_WRITE);
#endif
}

void xrt_pages_forget(const void *mapped, size_t size) {
  advise(mapped, size, MADV_DONTNEED);
}
