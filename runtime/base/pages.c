#include "runtime/base/pages.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MIN_TAKEN_BYTES = 1 << 16 };

void xrt_pages_take(void *memory, size_t size) {
#ifdef MADV_POPULATE_WRITE
  size_t skew = (uintptr_t)memory % (size_t)getpagesize();
  if (size >= MIN_TAKEN_BYTES) (void)madvise((uint8_t *)memory - skew, size + skew, MADV_POPULATE_WRITE);
#endif
}
