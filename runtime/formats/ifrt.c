#include "runtime/formats/ifrt.h"

#include "runtime/formats/damage.h"
#include "runtime/formats/wire.h"

enum { RUNTIME_NAME = 2 };

bool xrt_ifrt_matches(xrt_bytes bytes) {
  uint64_t size;
  if (!xrt_wire_take_varint(&bytes, &size)) return false;
  xrt_bytes metadata = {bytes.data, XRT_MIN(size, bytes.size)};
  return xrt_bytes_are(xrt_wire_find_bytes(metadata, RUNTIME_NAME), "pjrt_ifrt");
}

xrt_status xrt_ifrt_open(xrt_bytes bytes, xrt_bytes *out_content, xrt_error *error) {
  uint64_t size;
  xrt_bytes metadata;
  if (!xrt_wire_take_varint(&bytes, &size) || !xrt_wire_take(&bytes, size, &metadata) || !bytes.size) {
    return xrt_fail_truncated(error, "its IFRT header");
  }
  *out_content = bytes;
  return XRT_OK;
}
