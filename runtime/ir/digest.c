#include "runtime/ir/digest.h"

#include "runtime/base/checksum.h"

void xrt_digest_add(xrt_digest *digest, xrt_bytes bytes) {
  XXH128_hash_t added = XXH3_128bits(bytes.size ? (const void *)bytes.data : "", bytes.size);
  const uint64_t both[] = {digest->low, digest->high, added.low64, added.high64};
  XXH128_hash_t joined = XXH3_128bits(both, sizeof both);
  *digest = (xrt_digest){joined.low64, joined.high64};
}
