/* Each file here decodes and runs one family of instructions, and lists its opcodes in a table that ends with
 * a null name. */
#ifndef XRT_EMULATOR_PTX_INSTRUCTIONS_FAMILIES_H
#define XRT_EMULATOR_PTX_INSTRUCTIONS_FAMILIES_H

#include "emulator/ptx/decode/decoder.h"

extern const ptx_opcode ptx_move_opcodes[], ptx_integer_opcodes[], ptx_bit_opcodes[],
    ptx_load_store_opcodes[], ptx_float_opcodes[], ptx_compare_opcodes[], ptx_convert_opcodes[],
    ptx_collective_opcodes[], ptx_synchronize_opcodes[], ptx_atomic_opcodes[], ptx_matrix_move_opcodes[],
    ptx_mma_opcodes[], ptx_wgmma_opcodes[], ptx_async_copy_opcodes[], ptx_mbarrier_opcodes[],
    ptx_tensor_memory_opcodes[], ptx_launch_control_opcodes[];

/* In the order in which they are searched. */
#define PTX_FAMILIES                                                                                 \
  ptx_move_opcodes, ptx_integer_opcodes, ptx_bit_opcodes, ptx_load_store_opcodes, ptx_float_opcodes, \
      ptx_compare_opcodes, ptx_convert_opcodes, ptx_collective_opcodes, ptx_synchronize_opcodes,     \
      ptx_atomic_opcodes, ptx_matrix_move_opcodes, ptx_mma_opcodes, ptx_wgmma_opcodes,               \
      ptx_async_copy_opcodes, ptx_mbarrier_opcodes, ptx_tensor_memory_opcodes, ptx_launch_control_opcodes

#endif
