#include "thunks/collective/group_table.h"

#include <inttypes.h>

/* Each costs a communicator, with megabytes of buffers. */
enum { MAX_GROUPINGS = 256 };

/* FNV-1a. It catches mistakes, not attacks. */
uint64_t xrt_fingerprint(uint64_t so_far, const void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) so_far = (so_far ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
  return so_far;
}

xrt_status xrt_group_table_add_thunk(xrt_decoder *decoder, const xrt_thunk *thunk,
                                     xrt_group_table **out_table, uint32_t *out_number) {
  static const char key = 0;
  void *shared = NULL;
  XRT_TRY(xrt_decode_share(decoder, &key, sizeof(xrt_group_table), &shared));
  xrt_group_table *table = *out_table = shared;
  table->program = decoder->program;
  table->thunks = xrt_arena_grow(decoder->arena, table->thunks, table->thunk_count, sizeof *table->thunks);
  if (!table->thunks) return xrt_fail_memory(decoder->error);
  *out_number = (uint32_t)table->thunk_count;
  table->thunks[table->thunk_count++] = thunk;
  table->fingerprint = xrt_fingerprint(table->fingerprint, thunk->kind->name, strlen(thunk->kind->name));
  return xrt_decode_needs(decoder, "NCCL");
}

uint32_t xrt_grouping_id(const xrt_grouping *grouping, uint32_t rank) {
  if (grouping->mode == XRT_FLATTENED) return rank;
  uint32_t partitions = grouping->partition_count;
  return grouping->mode == XRT_CROSS_PARTITION ? rank % partitions : rank / partitions;
}

xrt_group_rank xrt_grouping_rank(const xrt_grouping *grouping, uint32_t rank) {
  uint32_t replicas = grouping->replica_count, partitions = grouping->partition_count;
  uint32_t replica = rank / partitions, partition = rank % partitions;
  uint32_t id = xrt_grouping_id(grouping, rank);
  xrt_group_rank own =
      grouping->group_ranks ? grouping->group_ranks[id] : (xrt_group_rank){0, id, grouping->id_count};
  switch (grouping->mode) {
    case XRT_CROSS_REPLICA:
      return (xrt_group_rank){own.color * partitions + partition, own.position, own.size};
    case XRT_CROSS_PARTITION:
      return (xrt_group_rank){own.color * replicas + replica, own.position, own.size};
    case XRT_CROSS_BOTH:
      return (xrt_group_rank){own.color, own.position * partitions + partition, own.size * partitions};
    default:
      return own;
  }
}

static xrt_status decode_group_ranks(xrt_decoder *decoder, xrt_pb_list groups, xrt_grouping *grouping) {
  xrt_group_rank *group_ranks = XRT_NEW(decoder->arena, xrt_group_rank, grouping->id_count);
  if (!group_ranks) return xrt_fail_memory(decoder->error);
  bool is_in_order = groups.count == 1;
  size_t listed = 0;
  for (size_t color = 0; color < groups.count; color++) {
    xla_ReplicaGroup group = {0};
    XRT_TRY(XRT_DECODE(decoder, groups.items[color], xla_ReplicaGroup, &group));
    size_t size = group.replica_ids.count;
    if (!size) return xrt_malformed(decoder, "replica group %zu is empty", color);
    for (size_t i = 0; i < size; i++, listed++) {
      int64_t id = group.replica_ids.values[i];
      if ((uint64_t)id >= grouping->id_count || group_ranks[id].size) {
        return xrt_malformed(decoder, "id %" PRId64 " in its replica groups is repeated, or not below %u", id,
                             grouping->id_count);
      }
      group_ranks[id] = (xrt_group_rank){(uint32_t)color, (uint32_t)i, (uint32_t)size};
      is_in_order &= (size_t)id == i;
    }
    grouping->common_size = !color || grouping->common_size == size ? (uint32_t)size : 0;
  }
  if (listed != grouping->id_count) {
    return xrt_malformed(decoder, "its replica groups list %zu of %u ids", listed, grouping->id_count);
  }
  grouping->group_ranks = is_in_order ? NULL : group_ranks;
  return XRT_OK;
}

/* Groupings that place every rank alike share their communicators, whatever their modes. */
static xrt_status number_grouping(xrt_decoder *decoder, xrt_group_table *table, xrt_grouping *grouping) {
  uint32_t rank_count = grouping->replica_count * grouping->partition_count;
  if (!grouping->group_ranks && grouping->common_size == rank_count) return XRT_OK;
  xrt_group_rank *group_ranks = XRT_NEW(decoder->arena, xrt_group_rank, rank_count);
  if (!group_ranks) return xrt_fail_memory(decoder->error);
  for (uint32_t rank = 0; rank < rank_count; rank++) group_ranks[rank] = xrt_grouping_rank(grouping, rank);
  xrt_bytes key = {(const uint8_t *)group_ranks, rank_count * sizeof *group_ranks};
  size_t count = table->grouping_count, index = count;
  if (!xrt_map_intern(&table->numbers, decoder->arena, key, &index)) return xrt_fail_memory(decoder->error);
  grouping->number = (uint32_t)index + 1;
  if (index < count) return XRT_OK;
  if (count == MAX_GROUPINGS) {
    return xrt_malformed(decoder, "the program groups its devices in more than %d ways", MAX_GROUPINGS);
  }
  table->groupings = xrt_arena_grow(decoder->arena, table->groupings, count, sizeof *table->groupings);
  if (!table->groupings) return xrt_fail_memory(decoder->error);
  table->groupings[table->grouping_count++] = grouping;
  table->fingerprint = xrt_fingerprint(table->fingerprint, key.data, key.size);
  return XRT_OK;
}

xrt_status xrt_group_table_add_grouping(xrt_decoder *decoder, xrt_group_table *table,
                                        const xla_CollectiveConfigProto *config,
                                        const xrt_grouping **out_grouping) {
  uint32_t replicas = decoder->program->replica_count, partitions = decoder->program->partition_count;
  xla_CollectiveOpGroupMode mode = config->group_mode;
  if ((uint32_t)mode > XRT_FLATTENED) return xrt_malformed(decoder, "there is no group mode %d", (int)mode);
  xrt_grouping *grouping = XRT_NEW(decoder->arena, xrt_grouping, 1);
  if (!grouping) return xrt_fail_memory(decoder->error);
  uint32_t ids = mode == XRT_FLATTENED         ? replicas * partitions
                 : mode == XRT_CROSS_PARTITION ? partitions
                                               : replicas;
  *grouping = (xrt_grouping){mode, replicas, partitions, ids, .common_size = ids};
  if (config->replica_groups.count) XRT_TRY(decode_group_ranks(decoder, config->replica_groups, grouping));
  if (mode == XRT_CROSS_BOTH) grouping->common_size *= partitions;
  XRT_TRY(number_grouping(decoder, table, grouping));
  table->fingerprint = xrt_fingerprint(table->fingerprint, &grouping->number, sizeof grouping->number);
  *out_grouping = grouping;
  return XRT_OK;
}
