#include "thunks/kernel/tensor_map.h"

#include "proto/kernel.pb.h"

/* The elements are only moved, so XLA calls them integers. */
static bool find_type(int64_t element_size, CUtensorMapDataType *out_type) {
  static const CUtensorMapDataType types[] = {CU_TENSOR_MAP_DATA_TYPE_UINT8, CU_TENSOR_MAP_DATA_TYPE_UINT16,
                                              CU_TENSOR_MAP_DATA_TYPE_UINT32, CU_TENSOR_MAP_DATA_TYPE_UINT64};
  for (size_t i = 0; i < XRT_COUNT(types); i++) {
    *out_type = types[i];
    if (element_size == 1 << i) return true;
  }
  return false;
}

/* The strides start with the second dimension's. */
static bool read_dimensions(const xla_TmaDescriptorProto *proto, xrt_tensor_map *map, uint64_t *out_extent) {
  size_t rank = proto->global_dims.count;
  if (rank < 1 || rank > XRT_TENSOR_MAP_RANK || proto->global_strides.count < rank - 1 ||
      proto->box_dims.count != rank || proto->element_strides.count != rank) {
    return false;
  }
  map->rank = (unsigned)rank;
  *out_extent = (uint64_t)proto->element_size;
  for (size_t i = 0; i < rank; i++) {
    uint64_t stride = (uint64_t)(i ? proto->global_strides.values[i - 1] : proto->element_size), span;
    map->dimensions[i] = (cuuint64_t)proto->global_dims.values[i];
    map->box[i] = (cuuint32_t)proto->box_dims.values[i];
    map->element_strides[i] = (cuuint32_t)proto->element_strides.values[i];
    if (i) map->strides[i - 1] = stride;
    if (!map->dimensions[i] || __builtin_mul_overflow(map->dimensions[i] - 1, stride, &span) ||
        __builtin_add_overflow(*out_extent, span, out_extent)) {
      return false;
    }
  }
  return true;
}

xrt_status xrt_tensor_map_decode(xrt_decoder *decoder, xrt_bytes entry, const xrt_slice *arguments,
                                 size_t argument_count, size_t *out_argument, xrt_tensor_map *out_map) {
  xla_ArgIndexToTmaInfoEntry proto = {0};
  XRT_TRY(XRT_DECODE(decoder, entry, xla_ArgIndexToTmaInfoEntry, &proto));
  /* XLA's enums follow CUDA's order. */
  *out_map = (xrt_tensor_map){
      .interleave = (CUtensorMapInterleave)proto.value.interleave,
      .swizzle = (CUtensorMapSwizzle)proto.value.swizzle,
      .promotion = (CUtensorMapL2promotion)proto.value.l2_promotion,
      .fill = (CUtensorMapFloatOOBfill)proto.value.float_oob_fill,
  };
  *out_argument = (size_t)proto.key;
  uint64_t extent;
  if (*out_argument >= argument_count || !find_type(proto.value.element_size, &out_map->type) ||
      !read_dimensions(&proto.value, out_map, &extent)) {
    return xrt_malformed(decoder, "the tensor map of argument %lld is impossible", (long long)proto.key);
  }
  return xrt_decode_require(decoder, arguments[*out_argument], extent, "a tensor map");
}

xrt_status xrt_tensor_map_encode(xrt_run *run, const xrt_tensor_map *map, CUdeviceptr address,
                                 CUtensorMap *out) {
  return XRT_CUDA(run->cuda, run->error, cuTensorMapEncodeTiled, out, map->type, map->rank,
                  xrt_pointer(address), map->dimensions, map->strides, map->box, map->element_strides,
                  map->interleave, map->swizzle, map->promotion, map->fill);
}
