/* Checks device addresses and turns them into host pointers. A bad one is a fault. */
#ifndef XRT_EMULATOR_PTX_MACHINE_MEMORY_H
#define XRT_EMULATOR_PTX_MACHINE_MEMORY_H

#include "emulator/ptx/machine/machine.h"

enum { MAX_VECTOR_BYTES = 32 };

typedef struct {
  ptx_space space;
  ptx_access_kind kind;
  uint32_t size;
  uint32_t alignment;
} ptx_request;

/* The addresses of a warp: a register plus an offset. */
typedef struct {
  uint32_t operand;
  int32_t offset;
  bool is_wide;
} ptx_addresses;

typedef enum {
  LAYOUT_SCATTERED,
  LAYOUT_CONSECUTIVE, /* all 32 lanes, one after another */
  LAYOUT_UNIFORM,     /* all 32 lanes, at one address */
} ptx_layout;

uint8_t *ptx_locate(ptx_warp *warp, unsigned lane, uint64_t address, ptx_request request);
/* Sets `out_pointers` for the lanes in `mask`. */
ptx_layout ptx_locate_lanes(ptx_warp *warp, ptx_addresses from, uint32_t mask, ptx_request request,
                            uint8_t *out_pointers[WARP_SIZE]);

/* The same for an instruction made by ptx_access_at, whose accesses are aligned to their size. */
static inline ptx_layout locate_operand(ptx_warp *warp, const ptx_instruction *in, uint32_t mask,
                                        uint32_t size, ptx_access_kind kind,
                                        uint8_t *out_pointers[WARP_SIZE]) {
  const ptx_addresses addresses = {in->operands[0], in->offset, in->address_is_wide};
  return ptx_locate_lanes(warp, addresses, mask, (ptx_request){in->space, kind, size, size}, out_pointers);
}

/* The space that a generic address lies in. */
static inline ptx_space space_of(uint64_t address) {
  const uint64_t space = (address - WINDOW_OF(SPACE_GENERIC)) >> WINDOW_SHIFT;
  return space == SPACE_SHARED || space == SPACE_LOCAL || space == SPACE_PARAM ? (ptx_space)space
                                                                               : SPACE_GLOBAL;
}

/* The block whose shared memory holds `pointer`, or NULL. */
ptx_block *ptx_block_holding(const ptx_worker *worker, const uint8_t *pointer);

/* Sorts the ranges and joins those that touch. Returns how many are left. */
size_t ptx_merge_accesses(ptx_access *accesses, size_t count);

#endif
