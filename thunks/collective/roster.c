#include "thunks/collective/roster.h"

#include <inttypes.h>

/* Each costs a communicator, with megabytes of buffers. */
enum { MAX_GROUPINGS = 256 };

/* FNV-1a. It catches mistakes, not attacks. */
uint64_t xrt_fingerprint(uint64_t so_far, const void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) so_far = (so_far ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
  return so_far;
}

xrt_status xrt_roster_join(xrt_decoder *decoder, const xrt_thunk *thunk, xrt_roster **out_roster,
                           uint32_t *out_number) {
  static const char key = 0;
  void *shared = NULL;
  XRT_TRY(xrt_decode_share(decoder, &key, sizeof(xrt_roster), &shared));
  xrt_roster *roster = *out_roster = shared;
  roster->program = decoder->program;
  roster->thunks =
      xrt_arena_grow(decoder->arena, roster->thunks, roster->thunk_count, sizeof *roster->thunks);
  if (!roster->thunks) return xrt_fail_memory(decoder->error);
  *out_number = (uint32_t)roster->thunk_count;
  roster->thunks[roster->thunk_count++] = thunk;
  roster->fingerprint = xrt_fingerprint(roster->fingerprint, thunk->kind->name, strlen(thunk->kind->name));
  return xrt_decode_needs(decoder, "NCCL");
}

uint32_t xrt_grouping_id(const xrt_grouping *grouping, uint32_t rank) {
  if (grouping->mode == XRT_FLATTENED) return rank;
  uint32_t partitions = grouping->partition_count;
  return grouping->mode == XRT_CROSS_PARTITION ? rank % partitions : rank / partitions;
}

xrt_seat xrt_grouping_seat(const xrt_grouping *grouping, uint32_t rank) {
  uint32_t replicas = grouping->replica_count, partitions = grouping->partition_count;
  uint32_t replica = rank / partitions, partition = rank % partitions;
  uint32_t id = xrt_grouping_id(grouping, rank);
  xrt_seat seat = grouping->seats ? grouping->seats[id] : (xrt_seat){0, id, grouping->id_count};
  switch (grouping->mode) {
    case XRT_CROSS_REPLICA:
      return (xrt_seat){seat.color * partitions + partition, seat.position, seat.size};
    case XRT_CROSS_PARTITION:
      return (xrt_seat){seat.color * replicas + replica, seat.position, seat.size};
    case XRT_CROSS_BOTH:
      return (xrt_seat){seat.color, seat.position * partitions + partition, seat.size * partitions};
    default:
      return seat;
  }
}

static xrt_status decode_seats(xrt_decoder *decoder, xrt_pb_list groups, xrt_grouping *grouping) {
  xrt_seat *seats = XRT_NEW(decoder->arena, xrt_seat, grouping->id_count);
  if (!seats) return xrt_fail_memory(decoder->error);
  bool is_in_order = groups.count == 1;
  size_t listed = 0;
  for (size_t color = 0; color < groups.count; color++) {
    xla_ReplicaGroup group = {0};
    XRT_TRY(XRT_DECODE(decoder, groups.items[color], xla_ReplicaGroup, &group));
    size_t size = group.replica_ids.count;
    if (!size) return xrt_malformed(decoder, "replica group %zu is empty", color);
    for (size_t i = 0; i < size; i++, listed++) {
      int64_t id = group.replica_ids.values[i];
      if ((uint64_t)id >= grouping->id_count || seats[id].size) {
        return xrt_malformed(decoder, "id %" PRId64 " in its replica groups is repeated, or not below %u", id,
                             grouping->id_count);
      }
      seats[id] = (xrt_seat){(uint32_t)color, (uint32_t)i, (uint32_t)size};
      is_in_order &= (size_t)id == i;
    }
    grouping->common_size = !color || grouping->common_size == size ? (uint32_t)size : 0;
  }
  if (listed != grouping->id_count) {
    return xrt_malformed(decoder, "its replica groups list %zu of %u ids", listed, grouping->id_count);
  }
  grouping->seats = is_in_order ? NULL : seats;
  return XRT_OK;
}

/* Groupings that seat every rank alike share their communicators, whatever their modes. */
static xrt_status number_grouping(xrt_decoder *decoder, xrt_roster *roster, xrt_grouping *grouping) {
  uint32_t rank_count = grouping->replica_count * grouping->partition_count;
  if (!grouping->seats && grouping->common_size == rank_count) return XRT_OK;
  xrt_seat *seats = XRT_NEW(decoder->arena, xrt_seat, rank_count);
  if (!seats) return xrt_fail_memory(decoder->error);
  for (uint32_t rank = 0; rank < rank_count; rank++) seats[rank] = xrt_grouping_seat(grouping, rank);
  xrt_bytes key = {(const uint8_t *)seats, rank_count * sizeof *seats};
  size_t count = roster->grouping_count, index = count;
  if (!xrt_map_intern(&roster->numbers, decoder->arena, key, &index)) return xrt_fail_memory(decoder->error);
  grouping->number = (uint32_t)index + 1;
  if (index < count) return XRT_OK;
  if (count == MAX_GROUPINGS) {
    return xrt_malformed(decoder, "the program groups its devices in more than %d ways", MAX_GROUPINGS);
  }
  roster->groupings = xrt_arena_grow(decoder->arena, roster->groupings, count, sizeof *roster->groupings);
  if (!roster->groupings) return xrt_fail_memory(decoder->error);
  roster->groupings[roster->grouping_count++] = grouping;
  roster->fingerprint = xrt_fingerprint(roster->fingerprint, key.data, key.size);
  return XRT_OK;
}

xrt_status xrt_roster_add_grouping(xrt_decoder *decoder, xrt_roster *roster,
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
  if (config->replica_groups.count) XRT_TRY(decode_seats(decoder, config->replica_groups, grouping));
  if (mode == XRT_CROSS_BOTH) grouping->common_size *= partitions;
  XRT_TRY(number_grouping(decoder, roster, grouping));
  roster->fingerprint = xrt_fingerprint(roster->fingerprint, &grouping->number, sizeof grouping->number);
  *out_grouping = grouping;
  return XRT_OK;
}
