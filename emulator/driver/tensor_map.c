/* Tensor maps, with the requirements that cuda.h lists for them. */
#include "emulator/driver/allocations.h"
#include "emulator/driver/trace.h"
#include "emulator/ptx/ptx.h"

/* The packed types that follow these need compute capability 10. */
static const struct {
  unsigned bytes;
  bool floating;
} element_types[] = {
    [CU_TENSOR_MAP_DATA_TYPE_UINT8] = {1, false},       [CU_TENSOR_MAP_DATA_TYPE_UINT16] = {2, false},
    [CU_TENSOR_MAP_DATA_TYPE_UINT32] = {4, false},      [CU_TENSOR_MAP_DATA_TYPE_INT32] = {4, false},
    [CU_TENSOR_MAP_DATA_TYPE_UINT64] = {8, false},      [CU_TENSOR_MAP_DATA_TYPE_INT64] = {8, false},
    [CU_TENSOR_MAP_DATA_TYPE_FLOAT16] = {2, true},      [CU_TENSOR_MAP_DATA_TYPE_FLOAT32] = {4, true},
    [CU_TENSOR_MAP_DATA_TYPE_FLOAT64] = {8, true},      [CU_TENSOR_MAP_DATA_TYPE_BFLOAT16] = {2, true},
    [CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ] = {4, true},  [CU_TENSOR_MAP_DATA_TYPE_TFLOAT32] = {4, true},
    [CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ] = {4, true},
};

static CUresult check_layout(const ptx_tensor_map *map) {
  const bool wide_interleave = map->interleave == CU_TENSOR_MAP_INTERLEAVE_32B;
  const unsigned alignment = wide_interleave ? 32 : 16;
  if (map->address % alignment)
    return INVALID("a tensor map's address must be aligned to %u bytes", alignment);
  for (int i = 0; i + 1 < map->rank; i++) {
    if (map->strides[i] % alignment || map->strides[i] >> 40) {
      return INVALID("stride %d of a tensor map must be a multiple of %u and below 2^40", i, alignment);
    }
  }
  if (map->oob_fill && !element_types[map->data_type].floating) {
    return INVALID("only a tensor map of floating-point elements can fill with NaN");
  }
  if (map->interleave != CU_TENSOR_MAP_INTERLEAVE_NONE) {
    if (map->rank < 3) return INVALID("an interleaved tensor map needs rank 3 or more");
    REQUIRE(!wide_interleave || map->swizzle == CU_TENSOR_MAP_SWIZZLE_32B);
    return CUDA_SUCCESS;
  }
  const unsigned inner_bytes = map->box[0] * element_types[map->data_type].bytes;
  if (inner_bytes % 16)
    return INVALID("a tensor map's inner box has %u bytes, not a multiple of 16", inner_bytes);
  const unsigned swizzle_bytes = 16U << map->swizzle;
  if (map->swizzle && inner_bytes > swizzle_bytes) {
    return INVALID("a tensor map's inner box has %u bytes, more than its swizzle of %u", inner_bytes,
                   swizzle_bytes);
  }
  return CUDA_SUCCESS;
}

static CUresult set_dimension(ptx_tensor_map *map, unsigned index, uint64_t size, uint32_t box,
                              uint32_t step) {
  REQUIRE(size > 0 && size <= UINT64_C(1) << 32);
  REQUIRE(box > 0 && box <= 256);
  REQUIRE(step > 0 && step <= 8);
  map->sizes[index] = size;
  map->box[index] = (uint16_t)box;
  map->element_strides[index] = (uint8_t)step;
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuTensorMapEncodeTiled(CUtensorMap *out_map, CUtensorMapDataType type, cuuint32_t rank,
                                           void *address, const cuuint64_t *sizes, const cuuint64_t *strides,
                                           const cuuint32_t *box, const cuuint32_t *element_strides,
                                           CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                           CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  API();
  TRY(context_check(this_thread.context));
  if (settings.capability < 90) return emu_fail(CUDA_ERROR_NOT_SUPPORTED, "tensor maps need capability 9.0");
  REQUIRE(out_map && (uintptr_t)out_map % 64 == 0);
  REQUIRE(rank >= 1 && rank <= PTX_TENSOR_MAX_RANK);
  REQUIRE(address && sizes && box && element_strides && (strides || rank == 1));
  REQUIRE(type < COUNT_OF(element_types) && interleave <= CU_TENSOR_MAP_INTERLEAVE_32B);
  REQUIRE(swizzle <= CU_TENSOR_MAP_SWIZZLE_128B && promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B);
  REQUIRE(fill <= CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA);
  ptx_tensor_map map = {.address = (uintptr_t)address,
                        .rank = (uint8_t)rank,
                        .data_type = (uint8_t)type,
                        .interleave = (uint8_t)interleave,
                        .swizzle = (uint8_t)swizzle,
                        .oob_fill = (uint8_t)fill,
                        .magic = PTX_TENSOR_MAP_MAGIC};
  map.unused[TENSOR_MAP_L2_PROMOTION_BYTE] = (uint8_t)promotion;
  for (unsigned i = 0; i < rank; i++) {
    TRY(set_dimension(&map, i, sizes[i], box[i], element_strides[i]));
    if (i + 1 < rank) map.strides[i] = strides[i];
  }
  TRY(check_layout(&map));
  memcpy(out_map, &map, sizeof map);
  return CUDA_SUCCESS;
}

EMU_EXPORT CUresult cuTensorMapReplaceAddress(CUtensorMap *existing, void *address) {
  API();
  REQUIRE(existing && address);
  ptx_tensor_map map;
  memcpy(&map, existing, sizeof map);
  REQUIRE(map.magic == PTX_TENSOR_MAP_MAGIC);
  map.address = (uintptr_t)address;
  TRY(check_layout(&map));
  memcpy(existing, &map, sizeof map);
  return CUDA_SUCCESS;
}
