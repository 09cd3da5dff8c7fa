/* Asynchronous copies. Each poisons its destination in shared memory when it is issued, and happens only once
 * something waits for it, so that a missing wait gives a wrong answer. */
#ifndef XRT_EMULATOR_PTX_INSTRUCTIONS_PENDING_H
#define XRT_EMULATOR_PTX_INSTRUCTIONS_PENDING_H

#include "emulator/ptx/decode/decoder.h"
#include "emulator/ptx/instructions/atomic.h"
#include "emulator/ptx/machine/memory.h"

typedef struct ptx_mbarrier ptx_mbarrier;

typedef struct ptx_bulk_copy {
  ptx_warp *warp;
  const ptx_instruction *issued_by;
  unsigned lane;
  uint32_t group;
  ptx_mbarrier *barrier; /* that it completes on; NULL for one in a group */
  uint32_t size;
  uint8_t *to;
  const uint8_t *from;
  bool reduces;
  ptx_atomic operation;
  ptx_type type;

  /* A tensor's box takes the place of `to` or `from`, whichever is NULL. */
  ptx_tensor_map map;
  int32_t coordinates[PTX_TENSOR_MAX_RANK];
  uint32_t shared_address;
} ptx_bulk_copy;

/* mbarrier.c */
ptx_mbarrier *ptx_mbarrier_at(ptx_warp *warp, unsigned lane, uint64_t generic_address);
void ptx_mbarrier_arrive(ptx_warp *warp, unsigned lane, ptx_mbarrier *barrier, uint32_t count);
void ptx_mbarrier_complete_bytes(ptx_warp *warp, ptx_mbarrier *barrier, int32_t bytes);
/* Follows a store or a reduction, and if that is .async, reports its bytes to the barrier in operand 2. */
void ptx_decode_completion(ptx_decoder *d, ptx_space space, size_t bytes);

/* bulk_copy.c */
void ptx_decode_bulk_copy(ptx_decoder *d);
/* Performs the copies that complete on `barrier`. */
void ptx_deliver_bulk_copies(ptx_worker *worker, const ptx_mbarrier *barrier);
void ptx_finish_bulk_copies(ptx_worker *worker);
/* Stores or reduces `size` bytes, as `copy` says. */
void ptx_bulk_write(const ptx_bulk_copy *copy, uint8_t *to, const uint8_t *from, size_t size);

/* tensor_copy.c */
/* Reads and checks the map at a generic address, and sets the copy's map, type and size. */
void ptx_read_tensor_map(ptx_bulk_copy *copy, uint64_t address, unsigned rank);
void ptx_copy_tensor(const ptx_bulk_copy *copy);

/* The same shared address in block `rank` of the cluster. */
static inline uint64_t address_in_block(uint64_t generic_address, uint32_t rank) {
  return (generic_address & ~(uint64_t)(UINT32_MAX << CLUSTER_RANK_SHIFT)) | (rank + 1) << CLUSTER_RANK_SHIFT;
}

/* The shared address at which a swizzled matrix with rows of `span` bytes keeps the byte of `address`. */
static inline uint32_t swizzled(uint32_t address, uint32_t span) {
  return address ^ (address >> 3 & (span - 16));
}

#endif
