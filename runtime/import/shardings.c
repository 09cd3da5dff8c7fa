/* A program's devices, and the sharding of each input and output. */
#include "proto/hlo.pb.h"
#include "runtime/base/map.h"
#include "runtime/formats/message.h"
#include "runtime/formats/shape.h"
#include "runtime/import/decoding.h"
#include "runtime/import/tiling.h"

typedef struct {
  xrt_arena *arena;
  xrt_error *error;
  const xrt_program *program;
  const xrt_program_info *info;
  uint32_t rank_count;
  /* Most arrays share one of a few encoded shardings. */
  xrt_map numbers;
  xrt_tiling **tilings;
} reader;

static xrt_status find_tiling(reader *at, xrt_bytes bytes, const xrt_tiling **out_tiling) {
  size_t count = at->numbers.count, number = count;
  if (!xrt_map_intern(&at->numbers, at->arena, bytes, &number)) return xrt_fail_memory(at->error);
  if (number == count) {
    at->tilings = xrt_arena_grow(at->arena, at->tilings, count, sizeof *at->tilings);
    if (at->tilings) at->tilings[number] = XRT_NEW(at->arena, xrt_tiling, 1);
    if (!at->tilings || !at->tilings[number]) return xrt_fail_memory(at->error);
    XRT_TRY(xrt_tiling_decode(at->arena, bytes, at->info, at->tilings[number], at->error));
  }
  *out_tiling = at->tilings[number];
  return XRT_OK;
}

static xrt_status describe_whole(const reader *at, xrt_sharding *sharding, size_t rank) {
  const xrt_tensor_info *part = sharding->part;
  xrt_tensor_info *whole = XRT_NEW(at->arena, xrt_tensor_info, 1);
  int64_t *dimensions = XRT_NEW(at->arena, int64_t, 2 * rank), *minor_to_major = dimensions + rank;
  if (!whole || !dimensions) return xrt_fail_memory(at->error);
  int64_t limit = XRT_MAX_BYTES / (int64_t)sharding->tile_count;
  bool fits = part->element_count <= (uint64_t)limit;
  for (size_t i = 0, added = rank - part->rank; i < rank && fits; i++) {
    int64_t extent = i < added ? 1 : part->dimensions[i - added];
    fits = !__builtin_mul_overflow(extent, sharding->tile_counts[i], &dimensions[i]);
    minor_to_major[i] = (int64_t)(rank - 1 - i);
  }
  if (!fits) return xrt_fail(at->error, XRT_MALFORMED, "the whole array is too large");
  *whole = *part;
  whole->rank = rank;
  whole->dimensions = dimensions;
  whole->minor_to_major = minor_to_major;
  whole->element_count *= sharding->tile_count;
  whole->size = (whole->element_count * whole->element_bits + 7) / 8;
  whole->is_plain = whole->size == whole->element_count * xrt_type_size(whole->type);
  sharding->whole = whole;
  return XRT_OK;
}

static xrt_status describe(reader *at, const xrt_tensor_info *part, xrt_bytes bytes, xrt_sharding *sharding) {
  const xrt_tiling *tiling = NULL;
  XRT_TRY(find_tiling(at, bytes, &tiling));
  int64_t *counts = XRT_NEW(at->arena, int64_t, part->rank + 1); /* The first is of stacked parts. */
  if (!counts) return xrt_fail_memory(at->error);
  for (size_t i = 0; i <= part->rank; i++) counts[i] = i ? 1 : at->info->replica_count;
  for (size_t i = 0; i < tiling->split_count; i++) {
    int32_t dimension = tiling->splits[i].dimension;
    if (dimension >= (int32_t)part->rank) {
      return xrt_fail(at->error, XRT_MALFORMED, "it splits dimension %d, of %zu", dimension, part->rank);
    }
    counts[dimension + 1] *= tiling->splits[i].size;
  }
  bool is_stacked = counts[0] > 1;
  *sharding = (xrt_sharding){.part = part,
                             .whole = part,
                             .tile_counts = counts + !is_stacked,
                             .tile_count = tiling->tile_count,
                             .rank_count = at->rank_count,
                             .tiles = tiling->tiles,
                             .holders = tiling->holders,
                             .mesh = &tiling->mesh,
                             .split_count = tiling->split_count,
                             .splits = tiling->splits};
  return tiling->tile_count > 1 ? describe_whole(at, sharding, part->rank + is_stacked) : XRT_OK;
}

/* A tuple's sharding lists those of all its leaves. */
static xrt_status flatten(const reader *at, xrt_pb_list shardings, xrt_pb_list *leaves) {
  for (size_t i = 0; i < shardings.count; i++) {
    xla_OpSharding proto = {0};
    XRT_TRY(XRT_PB_DECODE(at->arena, shardings.items[i], xla_OpSharding, &proto, at->error));
    xrt_pb_list members = proto.type == xla_OpSharding_Type_TUPLE ? proto.tuple_shardings
                                                                  : (xrt_pb_list){&shardings.items[i], 1};
    for (size_t j = 0; j < members.count; j++) {
      xrt_bytes *added = XRT_APPEND(at->arena, leaves->items, leaves->count);
      if (!added) return xrt_fail_memory(at->error);
      *added = members.items[j];
    }
  }
  return XRT_OK;
}

typedef const xrt_tensor_info *tensor_getter(const xrt_program *program, size_t index);

static xrt_status describe_all(reader *at, xrt_pb_list encoded, tensor_getter *get, size_t count,
                               xrt_sharding **out_shardings) {
  xrt_pb_list leaves = {0};
  XRT_TRY(flatten(at, encoded, &leaves));
  if (leaves.count > 1 && leaves.count != count) {
    return xrt_fail(at->error, XRT_MALFORMED, "the program has %zu shardings for %zu arrays", leaves.count,
                    count);
  }
  *out_shardings = XRT_NEW(at->arena, xrt_sharding, count);
  if (!*out_shardings) return xrt_fail_memory(at->error);
  for (size_t i = 0; i < count; i++) {
    const xrt_tensor_info *part = get(at->program, i);
    xrt_bytes bytes = leaves.count ? leaves.items[i % leaves.count] : xrt_bytes_of("");
    xrt_status status = describe(at, part, bytes, &(*out_shardings)[i]);
    if (status == XRT_OK) continue;
    xrt_error_prefix(at->error, "the sharding of %s", part->name);
    return status;
  }
  return XRT_OK;
}

static xrt_status decode_assignment(const reader *at, xrt_pb_list partitions, int64_t *ids) {
  bool fits = partitions.count == at->info->partition_count;
  for (size_t partition = 0; partition < partitions.count && fits; partition++) {
    xla_DeviceAssignmentProto_ComputationDevice proto = {0};
    XRT_TRY(XRT_PB_DECODE(at->arena, partitions.items[partition], xla_DeviceAssignmentProto_ComputationDevice,
                          &proto, at->error));
    fits = proto.replica_device_ids.count == at->info->replica_count;
    for (size_t replica = 0; replica < proto.replica_device_ids.count && fits; replica++) {
      ids[replica * partitions.count + partition] = proto.replica_device_ids.values[replica];
    }
  }
  if (fits) return XRT_OK;
  return xrt_fail(at->error, XRT_MALFORMED, "the device assignment is not for %u replicas of %u partitions",
                  at->info->replica_count, at->info->partition_count);
}

static xrt_status place(const reader *at, xrt_pb_list assignment, xrt_placement *placement) {
  int64_t *ids = XRT_NEW(at->arena, int64_t, at->rank_count);
  if (!ids) return xrt_fail_memory(at->error);
  for (uint32_t rank = 0; rank < at->rank_count; rank++) ids[rank] = rank;
  *placement = (xrt_placement){at->rank_count, ids};
  for (size_t i = 0; i < at->info->library_count; i++) {
    placement->needs_connection |= strcmp(at->info->libraries[i], "NCCL") == 0;
  }
  return assignment.count ? decode_assignment(at, assignment, ids) : XRT_OK;
}

xrt_status xrt_shardings_decode(xrt_program *program, xrt_error *error) {
  const xrt_program_info *info = &program->info;
  xrt_arena *arena = &program->arena;
  xrt_shardings *shardings = &program->shardings;
  reader at = {arena, error, program, info, info->replica_count * info->partition_count};
  xla_HloModuleProtoWithConfig both = {0};
  xla_HloModuleProto hlo = {0};
  XRT_TRY(XRT_PB_DECODE(arena, program->hlo_module_with_config, xla_HloModuleProtoWithConfig, &both, error));
  if (info->partition_count > 1) {
    XRT_TRY(XRT_PB_DECODE(arena, both.hlo_module, xla_HloModuleProto, &hlo, error));
  }
  XRT_TRY(place(&at, both.config.static_device_assignment.computation_devices, &shardings->placement));
  XRT_TRY(describe_all(&at, hlo.spmd_parameters_shardings, xrt_program_get_input, info->input_count,
                       &shardings->inputs));
  xrt_pb_list result = {&hlo.spmd_output_sharding, hlo.spmd_output_sharding.size > 0};
  return describe_all(&at, result, xrt_program_get_output, info->output_count, &shardings->outputs);
}

const xrt_placement *xrt_program_get_placement(const xrt_program *program) {
  return program ? &program->shardings.placement : NULL;
}

const xrt_sharding *xrt_program_get_input_sharding(const xrt_program *program, size_t index) {
  return program && index < program->info.input_count ? &program->shardings.inputs[index] : NULL;
}

const xrt_sharding *xrt_program_get_output_sharding(const xrt_program *program, size_t index) {
  return program && index < program->info.output_count ? &program->shardings.outputs[index] : NULL;
}
