#include "runtime/runner/parts.h"

static xrt_status reserve(const xrt_tensor_info *part, xrt_host_buffer *scratch, xrt_error *error) {
  return xrt_host_buffer_reserve(scratch, part->element_count * xrt_type_size(part->type), error);
}

xrt_status xrt_part_pack(const xrt_sharding *sharding, uint32_t rank, const void *whole, void *out_bytes,
                         xrt_host_buffer *scratch, xrt_error *error) {
  if (sharding->part->is_plain) return xrt_sharding_split(sharding, rank, whole, out_bytes, error);
  if (sharding->tile_count > 1) {
    XRT_TRY(reserve(sharding->part, scratch, error));
    XRT_TRY(xrt_sharding_split(sharding, rank, whole, scratch->data, error));
  }
  xrt_tensor_pack(sharding->part, sharding->tile_count > 1 ? scratch->data : whole, out_bytes);
  return XRT_OK;
}

xrt_status xrt_part_unpack(const xrt_sharding *sharding, uint32_t rank, const void *bytes, void *whole,
                           xrt_host_buffer *scratch, xrt_error *error) {
  if (sharding->part->is_plain) return xrt_sharding_join(sharding, rank, bytes, whole, error);
  if (sharding->tile_count == 1) {
    xrt_tensor_unpack(sharding->part, bytes, whole);
    return XRT_OK;
  }
  XRT_TRY(reserve(sharding->part, scratch, error));
  xrt_tensor_unpack(sharding->part, bytes, scratch->data);
  return xrt_sharding_join(sharding, rank, scratch->data, whole, error);
}
