/* A 128-bit name for some content, by which executables find what they have in common. */
#pragma once

#include "runtime/base/bytes.h"

/* A zeroed digest stands for nothing. */
typedef struct {
  uint64_t low, high;
} xrt_digest;

void xrt_digest_add(xrt_digest *digest, xrt_bytes bytes);

static inline void xrt_digest_add_number(xrt_digest *digest, uint64_t number) {
  xrt_digest_add(digest, (xrt_bytes){(const uint8_t *)&number, sizeof number});
}

static inline void xrt_digest_add_digest(xrt_digest *digest, xrt_digest other) {
  xrt_digest_add(digest, (xrt_bytes){(const uint8_t *)&other, sizeof other});
}
