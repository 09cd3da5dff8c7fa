/* Moves a box of a tiled tensor to or from shared memory, as the tensor memory accelerator does. */
#include "emulator/ptx/instructions/pending.h"

enum { SWIZZLE_UNIT = 16, MAX_ROW_BYTES = 256 * 8, LAST_SWIZZLE = 3 };

/* By CUtensorMapDataType. */
static const ptx_type element_types[] = {TYPE_U8,  TYPE_U16,  TYPE_U32, TYPE_S32, TYPE_U64,
                                         TYPE_S64, TYPE_F16,  TYPE_F32, TYPE_F64, TYPE_BF16,
                                         TYPE_F32, TYPE_TF32, TYPE_TF32};

/* The innermost dimension has no stride of its own. */
static uint32_t box_extent(const ptx_tensor_map *map, unsigned dimension) {
  const uint32_t step = dimension ? map->element_strides[dimension] : 1;
  return step ? (map->box[dimension] + step - 1) / step : 0;
}

void ptx_read_tensor_map(ptx_bulk_copy *copy, uint64_t address, unsigned rank) {
  ptx_tensor_map *map = &copy->map;
  memcpy(
      map,
      ptx_locate(copy->warp, copy->lane, address,
                 (ptx_request){
                     .space = SPACE_GENERIC, .kind = PTX_ACCESS_READ, .size = sizeof *map, .alignment = 64}),
      sizeof *map);
  const char *problem = NULL;
  if (map->magic != PTX_TENSOR_MAP_MAGIC || map->box[0] > MAX_ROW_BYTES / 8) {
    problem = "was not made by cuTensorMapEncodeTiled";
  } else if (map->rank != rank) {
    problem = "has another rank than the instruction";
  } else if (map->interleave || map->swizzle > LAST_SWIZZLE || map->data_type >= COUNT_OF(element_types)) {
    problem = "has an interleave, swizzle or type that is not implemented";
  }
  if (problem) ptx_fault(copy->warp, copy->lane, PTX_ILLEGAL_INSTRUCTION, "the tensor map %s", problem);
  copy->type = element_types[map->data_type];
  uint64_t size = type_bytes(copy->type);
  for (unsigned i = 0; i < rank && size <= UINT32_MAX; i++) size *= box_extent(map, i);
  copy->size = size <= UINT32_MAX ? (uint32_t)size : UINT32_MAX;
}

/* The part of one row of the box that lies within the tensor. */
typedef struct {
  uint8_t *global;
  uint32_t first, size; /* in bytes of the row */
} row_part;

static row_part locate_row(const ptx_bulk_copy *copy, uint32_t row, ptx_access_kind kind) {
  const ptx_tensor_map *map = &copy->map;
  const int64_t start = copy->coordinates[0], element = type_bytes(copy->type), begin = start < 0 ? 0 : start;
  const int64_t end =
      start + map->box[0] < (int64_t)map->sizes[0] ? start + map->box[0] : (int64_t)map->sizes[0];
  if (start * element % SWIZZLE_UNIT) {
    ptx_fault(copy->warp, copy->lane, PTX_MISALIGNED_ADDRESS,
              "the box starts at element %d, which is not at a multiple of 16 bytes", (int)start);
  }
  if (begin >= end) return (row_part){0};
  uint64_t address = map->address + (uint64_t)(begin * element);
  for (unsigned i = 1; i < map->rank; row /= box_extent(map, i++)) {
    const int64_t index = (int64_t)copy->coordinates[i] + row % box_extent(map, i) * map->element_strides[i];
    if ((uint64_t)index >= map->sizes[i]) return (row_part){0};
    address += (uint64_t)index * map->strides[i - 1];
  }
  const ptx_request request = {.space = SPACE_GLOBAL,
                               .kind = kind,
                               .size = (uint32_t)((end - begin) * element),
                               .alignment = (uint32_t)element};
  return (row_part){ptx_locate(copy->warp, copy->lane, address, request),
                    (uint32_t)((begin - start) * element), request.size};
}

static uint32_t shared_offset(const ptx_bulk_copy *copy, uint32_t offset) {
  const uint32_t moved =
      swizzled(copy->shared_address + offset, SWIZZLE_UNIT << copy->map.swizzle) - copy->shared_address;
  if (moved >= copy->size)
    ptx_fault(copy->warp, copy->lane, PTX_ILLEGAL_ADDRESS,
              "the box is not whole rows of its swizzle pattern");
  return moved;
}

static void round_to_tf32(uint32_t *words, size_t count) {
  for (size_t i = 0; i < count; i++)
    words[i] = (uint32_t)ptx_float_encode(f32_from_bits(words[i]), TYPE_TF32, ROUND_NEAREST, false);
}

void ptx_copy_tensor(const ptx_bulk_copy *copy) {
  const uint32_t row_bytes = copy->map.box[0] * type_bytes(copy->type);
  const ptx_access_kind kind = copy->to        ? PTX_ACCESS_READ
                               : copy->reduces ? PTX_ACCESS_SYNCHRONIZING
                                               : PTX_ACCESS_WRITE;
  _Alignas(SWIZZLE_UNIT) uint8_t bytes[MAX_ROW_BYTES];
  for (uint32_t row = 0, offset = 0; offset < copy->size; row++, offset += row_bytes) {
    const row_part part = locate_row(copy, row, kind);
    if (copy->to) {
      if (part.size < row_bytes) memset(bytes, copy->map.oob_fill ? 0xff /* NaN */ : 0, row_bytes);
      if (part.size) memcpy(bytes + part.first, part.global, part.size);
      if (copy->type == TYPE_TF32) round_to_tf32((uint32_t *)bytes, row_bytes / 4);
      for (uint32_t i = 0; i < row_bytes; i += SWIZZLE_UNIT)
        memcpy(copy->to + shared_offset(copy, offset + i), bytes + i, SWIZZLE_UNIT);
    } else if (part.size) {
      for (uint32_t i = 0; i < row_bytes; i += SWIZZLE_UNIT)
        memcpy(bytes + i, copy->from + shared_offset(copy, offset + i), SWIZZLE_UNIT);
      ptx_bulk_write(copy, part.global, bytes + part.first, part.size);
    }
  }
}
