/* wgmma. Each warp of a warpgroup computes its own 16 rows, at once. Matrices in shared memory are read into
 * the fragments that mma would take, 8 rows or columns at a time. */
#include "emulator/ptx/instructions/shared_matrix.h"

enum { A_REGISTERS = 4 };
enum {
  A_DESCRIPTOR,
  B_DESCRIPTOR,
  KEEPS_D
}; /* operands; the list holds D, D again as a source, and perhaps A */

typedef struct {
  ptx_product product;
  unsigned d_count;
  bool is_negated, transposes[2];
} wgmma_form;

static ptx_shared_matrix read_descriptor(const ptx_warp *warp, const ptx_instruction *in, unsigned operand) {
  const wgmma_form *form = in->detail;
  return shared_matrix_of(warp->block, lanes_64(warp, in->operands[operand])[0], form->transposes[operand]);
}

/* Rows 8 * `group` onwards, at the first or second half of the depth. */
static void read_fragment(ptx_warp *warp, const ptx_shared_matrix *m, u32 group, u32 half,
                          u32 out[WARP_SIZE]) {
  read_core(warp, m, group, half, out);
  if (m->is_transposed) ptx_transpose(out);
}

static void load_a(ptx_warp *warp, const ptx_instruction *in, ptx_tile_a out) {
  const wgmma_form *form = in->detail;
  u32 words[A_REGISTERS][WARP_SIZE];
  const u32 *fragments[A_REGISTERS];
  for (u32 i = 0; i < A_REGISTERS; i++) {
    fragments[i] = in->operands[A_DESCRIPTOR] ? words[i] : lanes_32(warp, in->list[2 * form->d_count + i]);
    if (!in->operands[A_DESCRIPTOR]) continue;
    const ptx_shared_matrix a = read_descriptor(warp, in, A_DESCRIPTOR);
    read_fragment(warp, &a, warp->index % WARPGROUP_WARPS * 2 + i % 2, i / 2, words[i]);
  }
  ptx_unpack_a(fragments, &form->product, out);
  for (size_t i = 0; form->is_negated && i < (size_t)TILE_ROWS * form->product.k; i++)
    ((float *)out)[i] *= -1;
}

static void multiply(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  require_whole_warp(warp, mask);
  if ((warp->index | (WARPGROUP_WARPS - 1)) >= warp->worker->warps_per_block) {
    ptx_fault(warp, 0, PTX_ILLEGAL_INSTRUCTION, "the warp is not part of a whole warpgroup");
  }
  const wgmma_form *form = in->detail;
  _Alignas(64) ptx_tile_a a;
  _Alignas(64) ptx_tile_b b;
  load_a(warp, in, a);
  const ptx_shared_matrix matrix = read_descriptor(warp, in, B_DESCRIPTOR);
  const u32 tiles = form->product.n / TILE_COLUMNS;
  for (u32 tile = 0; tile < tiles; tile++) {
    u32 words[2][WARP_SIZE];
    for (u32 half = 0; half < 2; half++) read_fragment(warp, &matrix, tile, half, words[half]);
    ptx_unpack_b((const u32 *[]){words[0], words[1]}, &form->product, b);
    const u32 *sums = in->list + tile * (form->d_count / tiles);
    ptx_multiply_tile(warp, &form->product, a, b, lanes_32(warp, in->operands[KEEPS_D])[0] ? sums : NULL,
                      sums);
  }
}

static void decode_multiply(ptx_decoder *d) {
  wgmma_form *form = ptx_keep(d, sizeof *form);
  ptx_product *p = &form->product;
  *p = ptx_take_product(d);
  p->c = p->d = ptx_take_type(d);
  p->a = ptx_take_type(d);
  p->b = ptx_take_type(d);
  ptx_require(d, p->m == WARPGROUP_WARPS * TILE_ROWS && p->n % TILE_COLUMNS == 0 && p->k <= DEPTH_BYTES &&
                     p->k * type_bits(p->a) == 8 * DEPTH_BYTES && ptx_types_multiply(p));
  form->d_count = p->n * type_bits(p->d) / 64;
  ptx_instruction in = {.run = multiply, .detail = form};
  ptx_list_targets(d, &in, ptx_operand_at(d, 0), form->d_count, p->d);
  ptx_list_sources(d, &in, ptx_operand_at(d, 0), form->d_count, p->d);
  const bool a_is_shared = ptx_operand_at(d, 1)->kind != OPERAND_LIST;
  if (a_is_shared) {
    in.operands[A_DESCRIPTOR] = ptx_source(d, 1, TYPE_B64);
  } else {
    ptx_list_sources(d, &in, ptx_operand_at(d, 1), A_REGISTERS, TYPE_B32);
  }
  in.operands[B_DESCRIPTOR] = ptx_source(d, 2, TYPE_B64);
  in.operands[KEEPS_D] = ptx_source(d, 3, TYPE_PRED);
  if (type_is_float(p->a)) form->is_negated = (ptx_immediate(d, 4) < 0) != (ptx_immediate(d, 5) < 0);
  if (type_bits(p->a) == 16) {
    form->transposes[A_DESCRIPTOR] = a_is_shared && ptx_immediate(d, 6);
    form->transposes[B_DESCRIPTOR] = ptx_immediate(d, 6 + a_is_shared);
  }
  emit_for_whole_warp(d, in);
}

static void decode_wgmma(ptx_decoder *d, int variant) {
  if (ptx_choose(d, "mma_async fence commit_group wait_group") == 0) {
    decode_multiply(d);
  } else {
    ptx_ignore_rest(d);
  }
}

const ptx_opcode ptx_wgmma_opcodes[] = {{"wgmma", decode_wgmma}, {0}};
