/* Memory that the kernels of other ranks in this process read and write. Each context has one block of it,
 * which lives until every context that can reach it is gone. */
#pragma once

#include "runtime/base/clock.h"
#include "runtime/thunk/loader.h"
#include "thunks/collective/group_table.h"

typedef struct xrt_peers xrt_peers;

/* Allocates the group table's peer_bytes, zeroed. */
xrt_status xrt_peers_create(xrt_preparer *preparer, const xrt_group_table *table, xrt_peers **out_peers);

typedef struct xrt_peer_buffer {
  uint64_t offset, size;
  uint64_t table_offset; /* Of its address on each rank of the group, in order. */
  bool holds_flags;      /* Kernels wait until these words reach a count. */
} xrt_peer_buffer;

/* Fails a kernel that needs something more, and says how to compile without it. */
xrt_status xrt_peers_refuse(xrt_error *error, const char *need);

/* Reserves a buffer in every rank's block. */
xrt_status xrt_peers_reserve(xrt_decoder *decoder, xrt_group_table *table, const xrt_grouping *grouping,
                             uint64_t size, xrt_peer_buffer *out_buffer);
/* Has xrt_peers_connect fill in the buffer's table. */
xrt_status xrt_peers_share(xrt_preparer *preparer, xrt_peers *peers, const xrt_grouping *grouping,
                           const xrt_peer_buffer *buffer);
CUdeviceptr xrt_peers_base(const xrt_peers *peers);

/* The ranks exchange their keys, by which those in one process find each other's blocks. */
uint64_t xrt_peers_key(const xrt_peers *peers);
void xrt_peers_set_key(xrt_peers *peers, uint32_t rank, uint64_t key);
/* Returns when every rank that was found can run. */
xrt_status xrt_peers_connect(xrt_preparer *preparer, xrt_peers *peers, xrt_deadline deadline);

/* Tells the other ranks not to trust what this one writes from now on. */
void xrt_peers_give_up(xrt_peers *peers);
/* Fails if another rank has. */
xrt_status xrt_peers_check(const xrt_peers *peers, xrt_error *error);
/* Lets this rank's waiting kernels go on. */
void xrt_peers_raise_flags(const xrt_peers *peers);
