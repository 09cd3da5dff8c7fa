#include "emulator/libraries/dnn/tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

element_type element_from_cudnn(int64_t type) {
  static const element_type types[] = {
      [CUDNN_DATA_FLOAT] = ELEMENT_F32,     [CUDNN_DATA_DOUBLE] = ELEMENT_F64,
      [CUDNN_DATA_HALF] = ELEMENT_F16,      [CUDNN_DATA_INT8] = ELEMENT_I8,
      [CUDNN_DATA_INT32] = ELEMENT_I32,     [CUDNN_DATA_UINT8] = ELEMENT_U8,
      [CUDNN_DATA_BFLOAT16] = ELEMENT_BF16, [CUDNN_DATA_INT64] = ELEMENT_I64,
      [CUDNN_DATA_BOOLEAN] = ELEMENT_BOOL,  [CUDNN_DATA_FP8_E4M3] = ELEMENT_E4M3,
      [CUDNN_DATA_FP8_E5M2] = ELEMENT_E5M2, [CUDNN_DATA_FAST_FLOAT_FOR_FP8] = ELEMENT_F32,
      [CUDNN_DATA_UINT32] = ELEMENT_U32,
  };
  return (uint64_t)type < COUNT_OF(types) ? types[type] : ELEMENT_NONE;
}

/* In memory the order is I/32, H, W, O/8, O%2, I%32/4, O%8/2, I%4. */
layout reordered_filter_layout(const shape *filter) {
  int64_t outputs = filter->sizes[0], inputs = filter->sizes[1], height = filter->sizes[2];
  int64_t width = filter->sizes[3], pixel = REORDERED_VECTOR * outputs;
  return (layout){8,
                  {outputs / 8, 4, 2, inputs / REORDERED_VECTOR, 8, 4, height, width},
                  {256, 4, 128, height * width * pixel, 16, 1, width * pixel, pixel}};
}

layout reordered_bias_layout(int64_t channels) {
  return (layout){4, {channels / REORDERED_VECTOR, 4, 2, 4}, {REORDERED_VECTOR, 4, 16, 1}};
}

static void add_axis(layout *axes, int64_t size, int64_t step) {
  if (size == 1) return;
  int64_t last = axes->count - 1;
  bool continues = last >= 0 && axes->steps[last] == size * step;
  if (continues) size *= axes->sizes[last];
  if (!continues) last = axes->count++;
  axes->sizes[last] = size;
  axes->steps[last] = step;
}

/* The sizes and strides of a vectorised tensor count whole vectors. */
static cudnnStatus_t read_geometry(const json_t *node, tensor *result) {
  const json_t *sizes = node_get(node, CUDNN_ATTR_TENSOR_DIMENSIONS);
  const json_t *strides = node_get(node, CUDNN_ATTR_TENSOR_STRIDES);
  int64_t rank = result->extent.rank = (int64_t)value_count(sizes);
  int64_t vector = node_integer(node, CUDNN_ATTR_TENSOR_VECTOR_COUNT, 1);
  int64_t vectorised = node_integer(node, CUDNN_ATTR_TENSOR_VECTORIZED_DIMENSION, -1);
  REQUIRE(value_count(strides) == value_count(sizes), CUDNN_STATUS_BAD_PARAM,
          "it has %zu dimensions, but %zu strides", value_count(sizes), value_count(strides));
  REQUIRE(vector == 1 || ((vector == 4 || vector == 32) && vectorised >= 0 && vectorised < rank),
          CUDNN_STATUS_BAD_PARAM, "a vector has 4 or 32 elements, and needs a vectorised dimension");
  size_t count = vector;
  for (int i = 0; i < rank; i++) {
    int64_t size = value_integer(sizes, i), stride = value_integer(strides, i);
    REQUIRE(size > 0 && stride > 0, CUDNN_STATUS_BAD_PARAM, "its sizes and strides must be positive");
    count = saturating_size(count, size, 0);
    REQUIRE(count <= INT32_MAX && stride <= INT32_MAX / vector, CUDNN_STATUS_NOT_SUPPORTED_SHAPE,
            "it has over 2^31 - 1 elements");
    result->extent.sizes[i] = i == vectorised ? size * vector : size;
    result->strides[i] = stride;
    add_axis(&result->axes, size, stride * vector);
    if (i == vectorised) add_axis(&result->axes, vector, 1);
    if (i == 1) result->has_adjacent_channels = vector > 1 ? i == vectorised : size == 1 || stride == 1;
  }
  if (result->axes.count == 0) result->axes = (layout){1, {1}, {1}};
  return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t read_reordering(const json_t *node, tensor *result) {
  int64_t mode = node_integer(node, CUDNN_ATTR_TENSOR_REORDERING_MODE, CUDNN_TENSOR_REORDERING_NONE);
  if (mode == CUDNN_TENSOR_REORDERING_NONE) return CUDNN_STATUS_SUCCESS;
  REQUIRE(mode == CUDNN_TENSOR_REORDERING_INT8x32, CUDNN_STATUS_NOT_SUPPORTED_LAYOUT,
          "only the INT8x32 reordering is emulated");
  const shape *extent = &result->extent;
  bool is_filter = result->type == ELEMENT_I8 && extent->sizes[0] % REORDERED_VECTOR == 0;
  bool is_bias = result->type == ELEMENT_F32 && shape_count(extent) == extent->sizes[1];
  REQUIRE(extent->rank == 4 && extent->sizes[1] % REORDERED_VECTOR == 0 && (is_filter || is_bias),
          CUDNN_STATUS_BAD_PARAM,
          "only a 2-D int8 filter or a float bias, with channels in multiples of 32, can be reordered");
  result->axes = is_filter ? reordered_filter_layout(extent) : reordered_bias_layout(extent->sizes[1]);
  return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t read_fields(const json_t *node, tensor *result) {
  REQUIRE(result->type != ELEMENT_NONE, CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE,
          "its data type is not emulated");
  REQUIRE(result->alignment > 0 && result->alignment % (int64_t)element_size(result->type) == 0,
          CUDNN_STATUS_BAD_PARAM, "its alignment must be a multiple of the size of %s",
          element_name(result->type));
  TRY(read_geometry(node, result));
  REQUIRE(!result->is_by_value || (!result->is_virtual && shape_count(&result->extent) == 1),
          CUDNN_STATUS_BAD_PARAM, "only a scalar that is not virtual can be passed by value");
  result->ragged_offsets = result->is_virtual ? NULL : node_get(node, CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC);
  return read_reordering(node, result);
}

cudnnStatus_t tensor_read(const json_t *node, tensor *result) {
  *result = (tensor){.uid = node_integer(node, CUDNN_ATTR_TENSOR_UNIQUE_ID, 0),
                     .alignment = node_integer(node, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 0),
                     .type = element_from_cudnn(node_integer(node, CUDNN_ATTR_TENSOR_DATA_TYPE, -1)),
                     .is_virtual = node_integer(node, CUDNN_ATTR_TENSOR_IS_VIRTUAL, false),
                     .is_by_value = node_integer(node, CUDNN_ATTR_TENSOR_IS_BY_VALUE, false)};
  cudnnStatus_t status = read_fields(node, result);
  if (status) emu_fail(status, "tensor %" PRId64 ": %s", result->uid, emu_error_detail());
  return status;
}

bool tensors_are_equal(const tensor *a, const tensor *b) {
  return a->type == b->type && !a->ragged_offsets == !b->ragged_offsets && a->is_virtual == b->is_virtual &&
         a->is_by_value == b->is_by_value && shapes_are_equal(&a->extent, &b->extent) &&
         memcmp(&a->axes, &b->axes, sizeof a->axes) == 0;
}

size_t layout_bytes(const layout *axes, element_type type) {
  size_t span = 1;
  for (int i = 0; i < axes->count; i++) span = saturating_size(axes->sizes[i] - 1, axes->steps[i], span);
  return saturating_size(span, element_size(type), 0);
}

/* Moves `position` and its `offset` to the next row of the last axis. False after the last row. */
static bool next_row(const layout *axes, int64_t position[MAX_AXES], int64_t *offset) {
  for (int64_t axis = axes->count - 2; axis >= 0; axis--) {
    *offset += axes->steps[axis];
    if (++position[axis] < axes->sizes[axis]) return true;
    *offset -= axes->steps[axis] * axes->sizes[axis];
    position[axis] = 0;
  }
  return false;
}

void layout_load(const layout *axes, element_type type, const void *memory, double *values) {
  int64_t position[MAX_AXES] = {0}, offset = 0, length = axes->sizes[axes->count - 1];
  do {
    elements_load(type, element_at(type, memory, offset), axes->steps[axes->count - 1], length, values);
    values += length;
  } while (next_row(axes, position, &offset));
}

void layout_store(const layout *axes, element_type type, void *memory, const double *values) {
  int64_t position[MAX_AXES] = {0}, offset = 0, length = axes->sizes[axes->count - 1];
  do {
    elements_store(type, element_at(type, memory, offset), axes->steps[axes->count - 1], length, values);
    values += length;
  } while (next_row(axes, position, &offset));
}

int64_t shape_count(const shape *extent) {
  int64_t count = 1;
  for (int i = 0; i < extent->rank; i++) count *= extent->sizes[i];
  return count;
}

bool shapes_are_equal(const shape *a, const shape *b) {
  return shape_broadcasts(a, b) && shape_broadcasts(b, a);
}

bool shape_broadcasts(const shape *part, const shape *whole) {
  for (int i = 0; i < part->rank; i++)
    if (part->sizes[i] != 1 && part->sizes[i] != whole->sizes[i]) return false;
  return part->rank == whole->rank;
}

bool shape_broadcasts_to_groups(const shape *part, const shape *whole) {
  shape widened = *part;
  if (part->rank >= 2 && whole->rank >= 2 && whole->sizes[1] % part->sizes[1] == 0) widened.sizes[1] = 1;
  return shape_broadcasts(&widened, whole);
}

int64_t *broadcast_map(const shape *part, const shape *whole) {
  int64_t *map = malloc(shape_count(whole) * sizeof *map);
  if (!map) return NULL;
  map[0] = 0;
  for (int64_t i = whole->rank - 1, filled = 1, step = 1; i >= 0; step *= part->sizes[i--]) {
    int64_t group = whole->sizes[i] / part->sizes[i];
    for (int64_t place = 1; place < whole->sizes[i]; place++)
      for (int64_t index = 0; index < filled; index++)
        map[place * filled + index] = map[index] + place / group * step;
    filled *= whole->sizes[i];
  }
  return map;
}

int64_t *broadcast_row_map(const shape *part, const shape *whole) {
  shape part_rows = *part, whole_rows = *whole;
  part_rows.rank = --whole_rows.rank;
  return broadcast_map(&part_rows, &whole_rows);
}
