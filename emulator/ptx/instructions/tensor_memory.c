/* tcgen05: allocating, loading and storing tensor memory. Every instruction completes at once. */
#include "emulator/ptx/instructions/tensor_memory.h"

#include "emulator/ptx/instructions/pending.h"
#include "emulator/ptx/instructions/primitives.h"

enum { ALLOCATION_COLUMNS = 32, MAX_REGISTERS = 128 };
enum { ADDRESS, ARGUMENT }; /* operands */
typedef enum { SHAPE_32X32, SHAPE_16X32X2, SHAPE_16X64, SHAPE_16X128, SHAPE_16X256 } access_shape;

/* The bits of ptx_block.tensor_allocations that cover these columns. */
static u32 allocation_bits(u32 column, u32 count) {
  return (u32)(low_bits((column + count - 1) / ALLOCATION_COLUMNS + 1) &
               ~low_bits(column / ALLOCATION_COLUMNS));
}

u32 *ptx_tensor_cells(const ptx_warp *warp, const ptx_block *block, u32 address, u32 count) {
  const u32 lane = address / TENSOR_LANE, column = address % TENSOR_LANE;
  if (lane >= TENSOR_LANES || column + count > TENSOR_COLUMNS ||
      allocation_bits(column, count) & ~block->tensor_allocations) {
    ptx_fault(warp, 0, PTX_ILLEGAL_ADDRESS, "tensor memory at lane %u, column %u is not allocated", lane,
              column + count - 1);
  }
  return block->tensor_memory + (size_t)lane * TENSOR_COLUMNS + column;
}

static u32 column_count(const ptx_warp *warp, const ptx_instruction *in) {
  const u32 count = lanes_32(warp, in->operands[ARGUMENT])[0];
  if (count < ALLOCATION_COLUMNS || count > TENSOR_COLUMNS || count & (count - 1))
    ptx_fault(warp, 0, PTX_ILLEGAL_INSTRUCTION, "%u columns are no power of two from 32 to 512", count);
  return count;
}

static void allocate(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  require_whole_warp(warp, mask);
  ptx_block *block = warp->block;
  const u32 count = column_count(warp, in);
  u32 column = 0;
  while (column < TENSOR_COLUMNS && block->tensor_allocations & allocation_bits(column, count))
    column += count;
  if (column == TENSOR_COLUMNS)
    ptx_fault(warp, 0, PTX_LAUNCH_TIMEOUT, "tensor memory has no %u free columns", count);
  if (!block->tensor_memory)
    block->tensor_memory = ptx_allocate(&warp->worker->pool, sizeof(u32[TENSOR_LANES][TENSOR_COLUMNS]));
  block->tensor_allocations |= allocation_bits(column, count);
  for (u32 lane = 0; lane < TENSOR_LANES; lane++)
    memset(ptx_tensor_cells(warp, block, lane * TENSOR_LANE + column, count), POISON, count * sizeof(u32));
  const ptx_request request = {.space = SPACE_GENERIC, .kind = PTX_ACCESS_WRITE, .size = 4, .alignment = 4};
  memcpy(ptx_locate(warp, 0, lanes_64(warp, in->operands[ADDRESS])[0], request), &column, sizeof column);
}

static void deallocate(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  require_whole_warp(warp, mask);
  const u32 address = lanes_32(warp, in->operands[ADDRESS])[0], count = column_count(warp, in);
  ptx_tensor_cells(warp, warp->block, address, count);
  warp->block->tensor_allocations &= ~allocation_bits(address % TENSOR_LANE, count);
}

/* The offset of the cell that goes with register `i` of `thread`. */
static u32 cell_offset(const ptx_instruction *in, u32 thread, u32 i) {
  switch ((access_shape)in->operation) {
    case SHAPE_32X32:
      return thread * TENSOR_LANE + i;
    case SHAPE_16X32X2:
      return thread % 16 * TENSOR_LANE + thread / 16 * (u32)in->offset + i;
    case SHAPE_16X64:
      return (thread / 4 + thread % 2 * 8) * TENSOR_LANE + 2 * i + thread / 2 % 2;
    case SHAPE_16X128:
      return (thread / 4 + i % 2 * 8) * TENSOR_LANE + i / 2 * 4 + thread % 4;
    default:
      return (thread / 4 + i / 2 % 2 * 8) * TENSOR_LANE + i / 4 * 8 + thread % 4 * 2 + i % 2;
  }
}

/* `flags` is set for a store. A warp reaches its own quarter of the lanes whichever one the address
 * names; Mosaic GPU's kernels rely on that. */
static void transfer(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  require_whole_warp(warp, mask);
  const u32 quarter = WARP_SIZE * TENSOR_LANE;
  const u32 base =
      lanes_32(warp, in->operands[ADDRESS])[0] % quarter + warp->index % (TENSOR_LANES / WARP_SIZE) * quarter;
  for (u32 i = 0; i < in->list_count; i++) {
    u32 *values = lanes_32(warp, in->list[i]);
    for (u32 thread = 0; thread < WARP_SIZE; thread++) {
      u32 *cell = ptx_tensor_cells(warp, warp->block, base + cell_offset(in, thread, i), 1);
      if (in->flags) {
        *cell = values[thread];
      } else {
        values[thread] = *cell;
      }
    }
  }
}

/* The argument, if there is one, has a bit for each block that is told. */
static void commit(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  FOR_EACH_LANE (lane, mask) {
    const u64 address = lanes_64(warp, in->operands[ADDRESS])[lane];
    if (!in->operands[ARGUMENT]) {
      ptx_mbarrier_arrive(warp, lane, ptx_mbarrier_at(warp, lane, address), 1);
      continue;
    }
    FOR_EACH_LANE (rank, lanes_32(warp, in->operands[ARGUMENT])[lane] & 0xffff)
      ptx_mbarrier_arrive(warp, lane, ptx_mbarrier_at(warp, lane, address_in_block(address, rank)), 1);
  }
}

ptx_value ptx_tensor_address(ptx_decoder *d, size_t index) {
  const ptx_address address = ptx_read_address(d, index, SPACE_SHARED);
  ptx_require(d, !ptx_is_wide(d, address.base));
  return ptx_add(d, address.base, ptx_u32(d, (u32)address.offset));
}

unsigned ptx_take_cta_group(ptx_decoder *d) {
  return (unsigned)ptx_choose(d, "cta_group::1 cta_group::2") + 1;
}

static void decode_allocation(ptx_decoder *d, bool is_freeing) {
  ptx_take_cta_group(d);
  ptx_require(d, ptx_accept(d, "b32"));
  ptx_instruction in = {.run = is_freeing ? deallocate : allocate};
  in.operands[ADDRESS] = is_freeing ? ptx_source(d, 0, TYPE_B32)
                                    : ptx_generic_address(d, ptx_read_address(d, 0, ptx_take_space(d)));
  in.operands[ARGUMENT] = ptx_source(d, 1, TYPE_U32);
  emit_for_whole_warp(d, in);
}

static void decode_transfer(ptx_decoder *d, bool is_store) {
  const access_shape shape = ptx_choose(d, "32x32b 16x32bx2 16x64b 16x128b 16x256b");
  const size_t per_repeat = shape == SHAPE_16X256 ? 4 : shape == SHAPE_16X128 ? 2 : 1;
  const size_t count = per_repeat << ptx_choose(d, "x1 x2 x4 x8 x16 x32 x64 x128");
  ptx_require(d, ptx_accept(d, "b32") && count <= MAX_REGISTERS);
  ptx_instruction in = {.run = transfer, .operation = shape, .flags = is_store};
  size_t next = !is_store;
  in.operands[ADDRESS] = ptx_tensor_address(d, next++);
  if (shape == SHAPE_16X32X2) in.offset = (s32)ptx_immediate(d, next++);
  if (is_store) {
    ptx_list_sources(d, &in, ptx_operand_at(d, next), count, TYPE_B32);
  } else {
    ptx_list_targets(d, &in, ptx_operand_at(d, 0), count, TYPE_B32);
  }
  emit_for_whole_warp(d, in);
}

static void decode_commit(ptx_decoder *d) {
  ptx_take_cta_group(d);
  ptx_require(d, ptx_accept(d, "mbarrier::arrive::one") && ptx_accept(d, "b64"));
  ptx_instruction in = {.run = commit, .flow = FLOW_MASKED};
  in.operands[ADDRESS] = ptx_generic_address(d, ptx_read_address(d, 0, ptx_take_space(d)));
  if (ptx_accept(d, "multicast::cluster")) in.operands[ARGUMENT] = ptx_source(d, 1, TYPE_U16);
  ptx_emit(d, in);
}

static void decode_tcgen05(ptx_decoder *d, int variant) {
  enum { ALLOC, DEALLOC, LOAD, STORE, COMMIT, MMA };
  const int operation = ptx_choose(d,
                                   "alloc dealloc ld st commit mma relinquish_alloc_permit wait::ld "
                                   "wait::st fence::before_thread_sync fence::after_thread_sync");
  switch (operation) {
    case ALLOC:
    case DEALLOC:
      decode_allocation(d, operation == DEALLOC);
      break;
    case LOAD:
    case STORE:
      decode_transfer(d, operation == STORE);
      break;
    case COMMIT:
      decode_commit(d);
      break;
    case MMA:
      ptx_decode_tensor_mma(d);
      break;
    default:
      ptx_ignore_rest(d);
  }
}

const ptx_opcode ptx_tensor_memory_opcodes[] = {{.name = "tcgen05", .decode = decode_tcgen05}, {0}};
