/* Blackwell's tensor memory: 128 lanes of 512 columns for each block. An address is lane << 16 | column. */
#ifndef XRT_EMULATOR_PTX_INSTRUCTIONS_TENSOR_MEMORY_H
#define XRT_EMULATOR_PTX_INSTRUCTIONS_TENSOR_MEMORY_H

#include "emulator/ptx/instructions/matrix.h"

enum { TENSOR_LANES = 128, TENSOR_COLUMNS = 512, TENSOR_LANE = 1 << 16 };

/* `count` cells of one lane. Faults unless `block` has allocated them. */
u32 *ptx_tensor_cells(const ptx_warp *warp, const ptx_block *block, u32 address, u32 count);
ptx_value ptx_tensor_address(ptx_decoder *d, size_t index);
/* Takes .cta_group, and returns the number of blocks that work together. */
unsigned ptx_take_cta_group(ptx_decoder *d);

/* tensor_mma.c */
void ptx_decode_tensor_mma(ptx_decoder *d);

#endif
