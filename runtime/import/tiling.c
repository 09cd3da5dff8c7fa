#include "runtime/import/tiling.h"

#include <inttypes.h>

#include "proto/sharding.pb.h"
#include "runtime/formats/message.h"
#include "runtime/formats/shape.h"

/* Every split at least halves the partitions, which are counted in 32 bits. */
enum { MAX_SPLITS = 32, MAX_AXES = 2 * XRT_MAX_RANK };

typedef struct {
  xrt_arena *arena;
  xrt_error *error;
  int64_t partition_count;
  xrt_tiling *tiling;
  int64_t sole_holder; /* The partition that alone has the result, or 0. */
  int64_t split_product;
  xrt_split splits[MAX_SPLITS];
  int64_t strides[MAX_SPLITS]; /* Of each split, in the mesh. */
} builder;

#define malformed(at, ...) xrt_fail((at)->error, XRT_MALFORMED, __VA_ARGS__)

static xrt_status check_sizes(const builder *at, xrt_pb_numbers sizes) {
  if (sizes.count > MAX_AXES) return malformed(at, "it has %zu axes; the limit is %d", sizes.count, MAX_AXES);
  int64_t left = at->partition_count;
  for (size_t i = 0; i < sizes.count && left; i++) {
    left = sizes.values[i] > 0 && left % sizes.values[i] == 0 ? left / sizes.values[i] : 0;
  }
  if (left == 1) return XRT_OK;
  return malformed(at, "its axes do not make up the program's %" PRId64 " partitions", at->partition_count);
}

static int64_t product_after(const int64_t *sizes, size_t count, size_t index) {
  int64_t product = 1;
  while (++index < count) product *= sizes[index];
  return product;
}

static xrt_status check_permutation(const builder *at, xrt_pb_numbers list, size_t count, const char *what) {
  bool *is_seen = XRT_NEW(at->arena, bool, count);
  if (!is_seen) return xrt_fail_memory(at->error);
  bool is_valid = list.count == count;
  for (size_t i = 0; i < list.count && is_valid; i++) {
    is_valid = (uint64_t)list.values[i] < count && !is_seen[list.values[i]];
    if (is_valid) is_seen[list.values[i]] = true;
  }
  return is_valid ? XRT_OK : malformed(at, "it does not list each of its %zu %s once", count, what);
}

/* An element of 0, 1, 2, ..., reshaped and then transposed. */
static int64_t iota_at(xrt_pb_numbers shape, xrt_pb_numbers order, int64_t position) {
  if (!shape.count) return position;
  int64_t value = 0;
  for (size_t i = order.count; i-- > 0;) {
    size_t axis = (size_t)order.values[i];
    if (shape.values[axis] == 1) continue;
    value += position % shape.values[axis] * product_after(shape.values, shape.count, axis);
    position /= shape.values[axis];
  }
  return value;
}

typedef struct {
  xrt_pb_numbers listed, iota_shape, iota_order;
} device_order;

static xrt_status set_mesh(builder *at, xrt_pb_numbers sizes, device_order order) {
  XRT_TRY(check_sizes(at, sizes));
  if (order.listed.count) {
    XRT_TRY(check_permutation(at, order.listed, (size_t)at->partition_count, "devices"));
  } else if (order.iota_shape.count) {
    XRT_TRY(check_sizes(at, order.iota_shape));
    XRT_TRY(check_permutation(at, order.iota_order, order.iota_shape.count, "axes"));
  }
  uint32_t *partitions = XRT_NEW(at->arena, uint32_t, (size_t)at->partition_count);
  if (!partitions) return xrt_fail_memory(at->error);
  for (int64_t i = 0; i < at->partition_count; i++) {
    partitions[i] = (uint32_t)(order.listed.count ? order.listed.values[i]
                                                  : iota_at(order.iota_shape, order.iota_order, i));
  }
  at->tiling->mesh = (xrt_mesh){sizes.count, NULL, sizes.values, partitions};
  return XRT_OK;
}

/* Adds the factor of an axis that follows factors whose product is `before`. */
static xrt_status add_split(builder *at, size_t axis, int64_t before, int64_t size, int32_t dimension) {
  const xrt_mesh *mesh = &at->tiling->mesh;
  int64_t whole = mesh->axis_sizes[axis];
  if (before < 1 || size < 1 || whole % before || whole / before % size) {
    return malformed(at, "a part of its axis %zu does not divide that axis", axis);
  }
  if (size == 1) return XRT_OK;
  if (size > at->partition_count / at->split_product) return malformed(at, "it uses an axis twice");
  at->split_product *= size;
  size_t index = at->tiling->split_count++;
  at->splits[index] = (xrt_split){axis, size, dimension};
  at->strides[index] = product_after(mesh->axis_sizes, mesh->axis_count, axis) * (whole / before / size);
  return XRT_OK;
}

static xrt_status add_axis(builder *at, size_t axis, int32_t dimension) {
  return add_split(at, axis, 1, at->tiling->mesh.axis_sizes[axis], dimension);
}

static xrt_status set_flat_mesh(builder *at) {
  int64_t *size = XRT_NEW(at->arena, int64_t, 1);
  if (!size) return xrt_fail_memory(at->error);
  *size = at->partition_count;
  return set_mesh(at, (xrt_pb_numbers){size, 1}, (device_order){0});
}

static xrt_status place_on_one(builder *at, xrt_pb_numbers devices) {
  if (devices.count != 1 || (uint64_t)devices.values[0] >= (uint64_t)at->partition_count) {
    return malformed(at, "it is for one device, but does not name one of the program's");
  }
  at->sole_holder = devices.values[0];
  return set_flat_mesh(at);
}

/* The mesh has an axis for each dimension, and then some that are replicated, manual or unreduced. */
static xrt_status decode_tiled(builder *at, const xla_OpSharding *proto) {
  xrt_pb_numbers sizes = proto->tile_assignment_dimensions;
  size_t extra = proto->replicate_on_last_tile_dim ? 1 : proto->last_tile_dims.count;
  if (extra > sizes.count) return malformed(at, "it has more subgroups than axes");
  XRT_TRY(set_mesh(
      at, sizes,
      (device_order){proto->tile_assignment_devices, proto->iota_reshape_dims, proto->iota_transpose_perm}));
  size_t rank = sizes.count - extra;
  for (size_t i = 0; i < extra && !proto->replicate_on_last_tile_dim; i++) {
    if (proto->last_tile_dims.values[i] == xla_OpSharding_Type_REPLICATED) continue;
    XRT_TRY(add_axis(at, rank + i, XRT_STACKED));
  }
  for (size_t i = 0; i < rank; i++) XRT_TRY(add_axis(at, i, (int32_t)i));
  return XRT_OK;
}

static xrt_status decode_named_mesh(builder *at, const xla_MeshProto *proto) {
  size_t count = proto->axes.count;
  int64_t *sizes = XRT_NEW(at->arena, int64_t, count);
  const char **names = XRT_NEW(at->arena, const char *, count);
  if (!sizes || !names) return xrt_fail_memory(at->error);
  for (size_t i = 0; i < count; i++) {
    xla_MeshProto_MeshAxis axis = {0};
    XRT_TRY(XRT_PB_DECODE(at->arena, proto->axes.items[i], xla_MeshProto_MeshAxis, &axis, at->error));
    sizes[i] = axis.size;
    names[i] = xrt_arena_string(at->arena, axis.name);
    if (!names[i]) return xrt_fail_memory(at->error);
  }
  device_order order = {proto->device_ids, proto->iota_transform.reshape_dims,
                        proto->iota_transform.transpose_perm};
  XRT_TRY(set_mesh(at, (xrt_pb_numbers){sizes, count}, order));
  at->tiling->mesh.axis_names = names;
  return XRT_OK;
}

static xrt_status add_named_axes(builder *at, xrt_pb_list references, int32_t dimension) {
  for (size_t i = 0; i < references.count; i++) {
    xla_AxisRefProto reference = {0};
    XRT_TRY(XRT_PB_DECODE(at->arena, references.items[i], xla_AxisRefProto, &reference, at->error));
    size_t axis = (size_t)reference.mesh_axis_index;
    if (axis >= at->tiling->mesh.axis_count) return malformed(at, "it uses an axis that its mesh lacks");
    const xla_AxisRefProto_SubAxis *part = &reference.sub_axis_info;
    XRT_TRY(reference.has_sub_axis_info ? add_split(at, axis, part->pre_size, part->size, dimension)
                                        : add_axis(at, axis, dimension));
  }
  return XRT_OK;
}

static xrt_status decode_named(builder *at, const xla_NamedShardingProto *proto) {
  if (!proto->mesh.axes.count) {
    return proto->mesh.device_ids.count ? place_on_one(at, proto->mesh.device_ids) : set_flat_mesh(at);
  }
  if (proto->dim_shardings.count > XRT_MAX_RANK) return malformed(at, "it has too many dimensions");
  XRT_TRY(decode_named_mesh(at, &proto->mesh));
  XRT_TRY(add_named_axes(at, proto->manual_axes, XRT_STACKED));
  XRT_TRY(add_named_axes(at, proto->unreduced_axes, XRT_STACKED));
  for (size_t i = 0; i < proto->dim_shardings.count; i++) {
    xla_NamedShardingProto_DimensionSharding dimension = {0};
    XRT_TRY(XRT_PB_DECODE(at->arena, proto->dim_shardings.items[i], xla_NamedShardingProto_DimensionSharding,
                          &dimension, at->error));
    XRT_TRY(add_named_axes(at, dimension.axes, (int32_t)i));
  }
  return XRT_OK;
}

static xrt_status decode_splits(builder *at, xrt_bytes bytes) {
  xla_OpSharding proto = {0};
  XRT_TRY(XRT_PB_DECODE(at->arena, bytes, xla_OpSharding, &proto, at->error));
  if (proto.has_named_sharding) return decode_named(at, &proto.named_sharding);
  switch (proto.type) {
    case xla_OpSharding_Type_REPLICATED:
      return set_flat_mesh(at);
    case xla_OpSharding_Type_MAXIMAL:
      return place_on_one(at, proto.tile_assignment_devices);
    case xla_OpSharding_Type_OTHER:
      return decode_tiled(at, &proto);
    case xla_OpSharding_Type_MANUAL:
    case xla_OpSharding_Type_UNREDUCED:
      XRT_TRY(set_flat_mesh(at));
      return add_axis(at, 0, XRT_STACKED);
    default:
      return malformed(at, "its type, %d, is not that of an array's sharding", (int)proto.type);
  }
}

static uint32_t tile_at(const builder *at, int64_t position) {
  int64_t tile = 0;
  for (size_t i = 0; i < at->tiling->split_count; i++) {
    tile = tile * at->splits[i].size + position / at->strides[i] % at->splits[i].size;
  }
  return (uint32_t)tile;
}

static xrt_status assign_tiles(const builder *at, uint32_t replica_count) {
  xrt_tiling *tiling = at->tiling;
  uint32_t partitions = (uint32_t)at->partition_count, tiles_each = (uint32_t)at->split_product;
  tiling->tile_count = (size_t)replica_count * tiles_each;
  tiling->tiles = XRT_NEW(at->arena, uint32_t, (size_t)replica_count * partitions);
  tiling->holders = XRT_NEW(at->arena, uint32_t, tiling->tile_count);
  if (!tiling->tiles || !tiling->holders) return xrt_fail_memory(at->error);
  memset(tiling->holders, 0xff, tiling->tile_count * sizeof *tiling->holders);
  for (uint32_t replica = 0; replica < replica_count; replica++) {
    for (uint32_t position = 0; position < partitions; position++) {
      uint32_t partition = tiling->mesh.partitions[position], rank = replica * partitions + partition;
      uint32_t tile = tiling->tiles[rank] = replica * tiles_each + tile_at(at, position);
      if (partition >= at->sole_holder) tiling->holders[tile] = XRT_MIN(tiling->holders[tile], rank);
    }
  }
  for (size_t i = 0; i < tiling->tile_count; i++) {
    if (tiling->holders[i] == UINT32_MAX) return malformed(at, "it uses an axis twice");
  }
  return XRT_OK;
}

xrt_status xrt_tiling_decode(xrt_arena *arena, xrt_bytes bytes, const xrt_program_info *program,
                             xrt_tiling *out_tiling, xrt_error *error) {
  *out_tiling = (xrt_tiling){0};
  builder at = {arena, error, program->partition_count, out_tiling, .split_product = 1};
  XRT_TRY(decode_splits(&at, bytes));
  out_tiling->splits = XRT_NEW(arena, xrt_split, out_tiling->split_count);
  if (!out_tiling->splits) return xrt_fail_memory(error);
  memcpy(out_tiling->splits, at.splits, out_tiling->split_count * sizeof *at.splits);
  return assign_tiles(&at, program->replica_count);
}
