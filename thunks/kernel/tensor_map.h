/* TMA: an argument that a kernel takes as a tensor map instead of a pointer. */
#pragma once

#include "runtime/thunk/decoder.h"
#include "runtime/thunk/run.h"

enum { XRT_TENSOR_MAP_RANK = 5 };

typedef struct {
  CUtensorMapDataType type;
  unsigned rank;
  cuuint64_t dimensions[XRT_TENSOR_MAP_RANK], strides[XRT_TENSOR_MAP_RANK];
  cuuint32_t box[XRT_TENSOR_MAP_RANK], element_strides[XRT_TENSOR_MAP_RANK];
  CUtensorMapInterleave interleave;
  CUtensorMapSwizzle swizzle;
  CUtensorMapL2promotion promotion;
  CUtensorMapFloatOOBfill fill;
} xrt_tensor_map;

/* Decodes an entry of TmaMetadataProto, and checks it against the slice of the argument that it names. */
xrt_status xrt_tensor_map_decode(xrt_decoder *decoder, xrt_bytes entry, const xrt_slice *arguments,
                                 size_t argument_count, size_t *out_argument, xrt_tensor_map *out_map);
xrt_status xrt_tensor_map_encode(xrt_run *run, const xrt_tensor_map *map, CUdeviceptr address,
                                 CUtensorMap *out);
