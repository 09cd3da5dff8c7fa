/* What a program's collectives have in common: the ways in which they divide the ranks into groups. */
#pragma once

#include "proto/collective.pb.h"
#include "runtime/base/map.h"
#include "runtime/thunk/decoder.h"

#define XRT_CROSS_REPLICA xla_CollectiveOpGroupMode_COLLECTIVE_OP_GROUP_MODE_CROSS_REPLICA
#define XRT_CROSS_PARTITION xla_CollectiveOpGroupMode_COLLECTIVE_OP_GROUP_MODE_CROSS_PARTITION
#define XRT_CROSS_BOTH xla_CollectiveOpGroupMode_COLLECTIVE_OP_GROUP_MODE_CROSS_REPLICA_AND_PARTITION
#define XRT_FLATTENED xla_CollectiveOpGroupMode_COLLECTIVE_OP_GROUP_MODE_FLATTENED_ID

/* A rank's place among the groups. Ranks of one color are in one group, ordered by position. */
typedef struct {
  uint32_t color, position, size;
} xrt_group_rank;

typedef struct {
  xla_CollectiveOpGroupMode mode;
  uint32_t replica_count, partition_count;
  uint32_t id_count; /* Of the replicas, partitions or ranks that the mode's ids stand for. */
  const xrt_group_rank
      *group_ranks;     /* By id, as if there were no others; NULL for one group of all, in order. */
  uint32_t common_size; /* The ranks in each group; 0 if they differ. */
  uint32_t number;      /* Of its communicators in a context. 0 is that of all the ranks, in order. */
} xrt_grouping;

typedef struct {
  const xrt_program_info *program;
  const xrt_grouping **groupings; /* By number, from 1. */
  size_t grouping_count;
  xrt_map numbers;
  const xrt_thunk **thunks;
  size_t thunk_count;
  uint64_t fingerprint; /* Of whatever the ranks must agree on. */
  uint64_t peer_bytes;  /* Of memory that the kernels of other ranks reach. */
} xrt_group_table;

/* Lists the thunk in the program's group table, and gives its place there. */
xrt_status xrt_group_table_add_thunk(xrt_decoder *decoder, const xrt_thunk *thunk,
                                     xrt_group_table **out_table, uint32_t *out_number);
xrt_status xrt_group_table_add_grouping(xrt_decoder *decoder, xrt_group_table *table,
                                        const xla_CollectiveConfigProto *config,
                                        const xrt_grouping **out_grouping);

uint64_t xrt_fingerprint(uint64_t so_far, const void *bytes, size_t size);

uint32_t xrt_grouping_id(const xrt_grouping *grouping, uint32_t rank);
xrt_group_rank xrt_grouping_rank(const xrt_grouping *grouping, uint32_t rank);
