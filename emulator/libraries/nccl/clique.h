/* The memory that a communicator's ranks share, whether they are threads or processes.
 *
 * It lies in an anonymous file of the process that made the unique id, which the others open through /proc.
 * So, as in NCCL, that process must live until all have joined, and a killed process leaves nothing behind.
 */
#ifndef XRT_EMULATOR_LIBRARIES_NCCL_CLIQUE_H
#define XRT_EMULATOR_LIBRARIES_NCCL_CLIQUE_H

#include <nccl.h>

#include "emulator/libraries/common/support.h"

enum { MAX_RANKS = 64, RING_BYTES = 1 << 19, SPLIT_HISTORY = 32 };

/* Collectives and point-to-point messages are matched separately. */
typedef enum { LANE_COLLECTIVE, LANE_POINT_TO_POINT, LANE_COUNT } lane;

/* A byte stream from one rank to another. */
typedef struct {
  _Atomic uint64_t written, read;
  char bytes[RING_BYTES];
} ring;

/* One rank's arguments to ncclCommSplit, and the region to use if it becomes rank 0. */
typedef struct {
  _Atomic uint64_t number; /* which split of the parent, from 1 */
  int color, key;
  uint64_t region;
} split_offer;

typedef struct {
  _Atomic bool is_claimed, is_present;
  int process, device;
  split_offer offers[SPLIT_HISTORY];
} member;

typedef struct {
  _Atomic int rank_count, joined_count;
  _Atomic bool has_conflict;
  _Atomic uint64_t split_bytes; /* in the file's first region: the size of all later ones */
  member members[MAX_RANKS];
  ring rings[];
} clique_memory;

typedef struct {
  clique_memory *memory; /* NULL until joined */
  int file, rank_count;
} clique;

ncclResult_t clique_create_id(ncclUniqueId *id);

/* Lets go of an id that this process made. Ranks that have not joined by now never can. */
void clique_withdraw_id(const ncclUniqueId *id);

/* These leave nothing to close if they fail. */
ncclResult_t clique_join(const ncclUniqueId *id, int rank_count, int rank, int device, clique *result);
ncclResult_t clique_open_region(const clique *parent, uint64_t region, int rank_count, clique *result);

/* Sets aside a region of the file for a clique no larger than `parent`. */
ncclResult_t clique_reserve_region(const clique *parent, uint64_t *region);

void clique_close(clique *shared);

ring *clique_ring(const clique *shared, lane which, int from, int to);

/* These move as many of `count` bytes as they can without waiting, and return how many. */
size_t ring_write(ring *channel, const void *bytes, size_t count);
size_t ring_read(ring *channel, void *bytes, size_t count);

#endif
