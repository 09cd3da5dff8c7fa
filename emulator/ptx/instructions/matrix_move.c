/* ldmatrix, stmatrix and movmatrix, on 8 x 8 matrices of 16-bit elements. A register holds one, row by row.
 */
#include "emulator/ptx/instructions/matrix.h"
#include "emulator/ptx/machine/memory.h"

enum { SIDE = 8, ROW_BYTES = 16 };

HOT void ptx_transpose(void *matrix) {
  uint16_t from[SIDE * SIDE], to[SIDE * SIDE];
  memcpy(from, matrix, sizeof from);
  /* Three perfect shuffles swap the halves of a 6-bit index. */
  for (int round = 0; round < 3; round++) {
    for (size_t i = 0; i < WARP_SIZE; i++) {
      to[2 * i] = from[i];
      to[2 * i + 1] = from[WARP_SIZE + i];
    }
    memcpy(from, to, sizeof from);
  }
  memcpy(matrix, from, sizeof from);
}

static void locate_rows(ptx_warp *warp, const ptx_instruction *in, uint32_t mask, ptx_access_kind kind,
                        uint8_t *rows[WARP_SIZE]) {
  require_whole_warp(warp, mask);
  locate_operand(warp, in, (u32)low_bits(SIDE * in->list_count), ROW_BYTES, kind, rows);
}

HOT static void load_matrices(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  uint8_t *rows[WARP_SIZE];
  locate_rows(warp, in, mask, PTX_ACCESS_READ, rows);
  for (size_t i = 0; i < in->list_count; i++) {
    uint8_t *matrix = lanes_of(warp, in->list[i]);
    for (size_t row = 0; row < SIDE; row++) memcpy(matrix + row * ROW_BYTES, rows[i * SIDE + row], ROW_BYTES);
    if (in->flags) ptx_transpose(matrix);
  }
}

HOT static void store_matrices(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  uint8_t *rows[WARP_SIZE], matrix[SIDE * ROW_BYTES];
  locate_rows(warp, in, mask, PTX_ACCESS_WRITE, rows);
  for (size_t i = 0; i < in->list_count; i++) {
    memcpy(matrix, lanes_of(warp, in->list[i]), sizeof matrix);
    if (in->flags) ptx_transpose(matrix);
    for (size_t row = 0; row < SIDE; row++) memcpy(rows[i * SIDE + row], matrix + row * ROW_BYTES, ROW_BYTES);
  }
}

static void move_matrix(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  require_whole_warp(warp, mask);
  ptx_transpose(
      memmove(lanes_of(warp, in->operands[0]), lanes_of(warp, in->operands[1]), (size_t)SIDE * ROW_BYTES));
}

static void decode_transfer(ptx_decoder *d, int is_store) {
  ptx_require(d, ptx_accept(d, "m8n8") && ptx_accept(d, "b16"));
  const size_t count = (size_t)1 << ptx_choose(d, "x1 x2 x4");
  const ptx_address address = ptx_read_address(d, !is_store, ptx_take_space(d));
  ptx_instruction in = ptx_access_at(d, is_store ? store_matrices : load_matrices, address);
  (is_store ? ptx_list_sources : ptx_list_targets)(d, &in, ptx_operand_at(d, (size_t)is_store), count,
                                                   TYPE_B32);
  in.flags = ptx_accept(d, "trans");
  emit_for_whole_warp(d, in);
}

static void decode_movmatrix(ptx_decoder *d, int variant) {
  ptx_require(d, ptx_accept(d, "m8n8") && ptx_accept(d, "trans") && ptx_accept(d, "b16"));
  emit_for_whole_warp(
      d, (ptx_instruction){move_matrix,
                           {ptx_target(d, ptx_operand_at(d, 0), TYPE_B32), ptx_source(d, 1, TYPE_B32)}});
}

const ptx_opcode ptx_matrix_move_opcodes[] = {
    {"ldmatrix", decode_transfer, false},
    {"stmatrix", decode_transfer, true},
    {"movmatrix", decode_movmatrix},
    {0},
};
