#include "runtime/formats/shape.h"

#include "proto/data.pb.h"
#include "runtime/base/types.h"
#include "runtime/formats/message.h"

static xrt_status read_dimensions(const xla_ShapeProto *proto, xrt_shape *shape, xrt_error *error) {
  shape->rank = proto->dimensions.count;
  shape->dimensions = proto->dimensions.values;
  if (shape->rank > XRT_MAX_RANK) {
    return xrt_fail(error, XRT_MALFORMED, "a shape has rank %zu; the limit is %d", shape->rank, XRT_MAX_RANK);
  }
  /* Zeros are left out of the bound, so that no stride overflows either. */
  int64_t extent = 1;
  bool is_empty = shape->type == XRT_TYPE_TOKEN;
  for (size_t i = 0; i < shape->rank; i++) {
    int64_t size = shape->dimensions[i];
    if (size < 0 || __builtin_mul_overflow(extent, XRT_MAX(size, 1), &extent) || extent > XRT_MAX_BYTES) {
      return xrt_fail(error, XRT_MALFORMED, "a shape has the impossible dimension %lld", (long long)size);
    }
    is_empty |= size == 0;
  }
  shape->element_count = is_empty ? 0 : (uint64_t)extent;
  for (size_t i = 0; i < proto->is_dynamic_dimension.count; i++) {
    shape->is_dynamic |= proto->is_dynamic_dimension.values[i] != 0;
  }
  return XRT_OK;
}

static xrt_status read_order(xrt_arena *arena, xrt_pb_numbers order, xrt_shape *shape, xrt_error *error) {
  if (order.count == 0) {
    order = (xrt_pb_numbers){XRT_NEW(arena, int64_t, shape->rank), shape->rank};
    if (!order.values) return xrt_fail_memory(error);
    for (size_t i = 0; i < order.count; i++) order.values[i] = (int64_t)(order.count - 1 - i);
  }
  uint64_t seen = 0;
  for (size_t i = 0; i < order.count; i++) {
    uint64_t dimension = (uint64_t)order.values[i];
    if (dimension < shape->rank) seen |= (uint64_t)1 << dimension;
  }
  if (order.count != shape->rank || (size_t)__builtin_popcountll(seen) != shape->rank) {
    return xrt_fail(error, XRT_MALFORMED, "a layout is not an order of its shape's dimensions");
  }
  shape->minor_to_major = order.values;
  return XRT_OK;
}

static xrt_status read_array(xrt_arena *arena, const xla_ShapeProto *proto, xrt_shape *shape,
                             xrt_error *error) {
  shape->type = (xrt_type)proto->element_type;
  if (!xrt_type_name(shape->type)) {
    return xrt_fail(error, XRT_UNSUPPORTED, "element type %d is unknown to this xrt", (int)shape->type);
  }
  XRT_TRY(read_dimensions(proto, shape, error));
  XRT_TRY(read_order(arena, proto->layout.minor_to_major, shape, error));
  if (proto->layout.tiles.count) return xrt_fail(error, XRT_UNSUPPORTED, "tiled layouts are not supported");

  int64_t bits = proto->layout.element_size_in_bits;
  shape->element_bits = 8 * (uint32_t)xrt_type_size(shape->type);
  if (bits != 0 && bits != shape->element_bits) {
    if (bits != xrt_type_bits(shape->type)) {
      return xrt_fail(error, XRT_UNSUPPORTED, "%s elements of %lld bits are not supported",
                      xrt_type_name(shape->type), (long long)bits);
    }
    shape->element_bits = (uint32_t)bits;
  }
  shape->size = (shape->element_count * shape->element_bits + 7) / 8;
  shape->memory_space = proto->layout.memory_space;
  return XRT_OK;
}

static xrt_status decode(xrt_arena *arena, xrt_bytes bytes, int depth, xrt_shape *shape, xrt_error *error) {
  xla_ShapeProto proto = {0};
  *shape = (xrt_shape){0};
  XRT_TRY(XRT_PB_DECODE(arena, bytes, xla_ShapeProto, &proto, error));
  /* A buffer type wraps the array that it refers to. */
  bool is_wrapper = proto.element_type == xla_PrimitiveType_BUFFER && proto.tuple_shapes.count == 1;
  if (proto.element_type != xla_PrimitiveType_TUPLE && !is_wrapper)
    return read_array(arena, &proto, shape, error);
  if (depth == XRT_MAX_TUPLE_DEPTH) {
    return xrt_fail(error, XRT_MALFORMED, "tuples nest more than %d deep", XRT_MAX_TUPLE_DEPTH);
  }
  if (is_wrapper) return decode(arena, proto.tuple_shapes.items[0], depth + 1, shape, error);

  xrt_shape *members = XRT_NEW(arena, xrt_shape, proto.tuple_shapes.count);
  if (!members) return xrt_fail_memory(error);
  *shape = (xrt_shape){.is_tuple = true, .members = members, .member_count = proto.tuple_shapes.count};
  for (size_t i = 0; i < shape->member_count; i++) {
    XRT_TRY(decode(arena, proto.tuple_shapes.items[i], depth + 1, &members[i], error));
  }
  return XRT_OK;
}

xrt_status xrt_shape_decode(xrt_arena *arena, xrt_bytes bytes, xrt_shape *out_shape, xrt_error *error) {
  return decode(arena, bytes, 0, out_shape, error);
}

xrt_type xrt_shape_peek_type(xrt_bytes bytes) {
  /* It is the first field, and every type's number fits in a byte. */
  bool has_type = bytes.size >= 2 && bytes.data[0] == xla_ShapeProto_element_type_tag << 3;
  return has_type ? (xrt_type)bytes.data[1] : XRT_TYPE_INVALID;
}

void xrt_shape_strides(const xrt_shape *shape, int64_t *out_strides) {
  int64_t stride = 1;
  for (size_t i = 0; i < shape->rank; i++) {
    out_strides[shape->minor_to_major[i]] = stride;
    stride *= shape->dimensions[shape->minor_to_major[i]];
  }
}

bool xrt_shape_is_row_major(const xrt_shape *shape) {
  int64_t previous = INT64_MAX;
  for (size_t i = 0; i < shape->rank; i++) {
    int64_t dimension = shape->minor_to_major[i];
    if (shape->dimensions[dimension] == 1) continue;
    if (dimension > previous) return shape->element_count == 0;
    previous = dimension;
  }
  return true;
}
