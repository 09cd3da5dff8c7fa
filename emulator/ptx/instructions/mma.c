/* mma.sync. The instruction's list holds the registers of D, A, B and C. */
#include <math.h>

#include "emulator/ptx/instructions/matrix.h"

enum { MAX_FRAGMENT = 8 };

typedef struct {
  ptx_product product;
  unsigned a, b, c; /* where each starts in the list */
} mma_form;

static void multiply(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  require_whole_warp(warp, mask);
  const mma_form *form = in->detail;
  const u32 *fragments[2 * MAX_FRAGMENT];
  for (unsigned i = form->a; i < form->c; i++) fragments[i - form->a] = lanes_32(warp, in->list[i]);
  _Alignas(64) ptx_tile_a a;
  _Alignas(64) ptx_tile_b b;
  ptx_unpack_a(fragments, &form->product, a);
  ptx_unpack_b(fragments + form->b - form->a, &form->product, b);
  ptx_multiply_tile(warp, &form->product, a, b, in->list + form->c, in->list);
}

/* For f64 and b1, whose registers need no unpacking: element `index` of D in one lane. */
static u64 sum_words(const ptx_warp *warp, const ptx_instruction *in, unsigned index, unsigned lane) {
  const mma_form *form = in->detail;
  const bool is_f64 = form->product.a == TYPE_F64;
  const unsigned row = lane / 4, column = lane % 4 * 2 + index % 2, halves = form->product.m / 8;
  u64 sum = read_lane(warp, in->list[form->c + index], lane, is_f64);
  for (unsigned word = 0; word < 4 * (form->c - form->b); word++) {
    const u64 a =
        read_lane(warp, in->list[form->a + word / 4 * halves + index / 2], 4 * row + word % 4, is_f64);
    const u64 b = read_lane(warp, in->list[form->b + word / 4], 4 * column + word % 4, is_f64);
    sum = is_f64 ? f64_bits(fma(f64_from_bits(a), f64_from_bits(b), f64_from_bits(sum)))
                 : sum + (u64)__builtin_popcountll(in->flags ? a ^ b : a & b);
  }
  return sum;
}

static void multiply_words(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  require_whole_warp(warp, mask);
  const mma_form *form = in->detail;
  u64 results[4][WARP_SIZE];
  for (unsigned i = 0; i < form->a; i++) {
    FOR_EACH_LANE (lane, mask) results[i][lane] = sum_words(warp, in, i, lane);
  }
  for (unsigned i = 0; i < form->a; i++) {
    FOR_EACH_LANE (lane, mask)
      write_lane(warp, in->list[i], lane, form->product.d == TYPE_F64, results[i][lane]);
  }
}

static size_t fragment_length(ptx_decoder *d, unsigned elements, ptx_type type) {
  const unsigned register_bits = type == TYPE_F64 ? 64 : 32, bits = elements * type_bits(type);
  ptx_require(d, bits % (WARP_SIZE * register_bits) == 0 && bits <= MAX_FRAGMENT * WARP_SIZE * register_bits);
  return bits / WARP_SIZE / register_bits;
}

static void decode_mma(ptx_decoder *d, int variant) {
  ptx_require(d, ptx_accept(d, "row") && ptx_accept(d, "col"));
  mma_form *form = ptx_keep(d, sizeof *form);
  ptx_product *p = &form->product;
  *p = ptx_take_product(d);
  ptx_type *const types[] = {&p->d, &p->a, &p->b, &p->c};
  for (size_t i = 0; i < COUNT_OF(types); i++) *types[i] = ptx_take_type(d);
  ptx_require(d, (p->m == TILE_ROWS || (p->m == 8 && p->d != TYPE_F32)) && p->n == TILE_COLUMNS);
  ptx_require(d, ptx_types_multiply(p));
  ptx_instruction in = {.run = p->a == TYPE_F64 || p->a == TYPE_B1 ? multiply_words : multiply,
                        .detail = form};
  ptx_require(d, p->k <= MAX_DEPTH || p->a == TYPE_B1);
  if (p->a == TYPE_B1) in.flags = ptx_accept(d, "popc") && ptx_choose(d, "and xor");
  ptx_list_targets(d, &in, ptx_operand_at(d, 0), fragment_length(d, p->m * p->n, p->d), p->d);
  form->a = in.list_count;
  ptx_list_sources(d, &in, ptx_operand_at(d, 1), fragment_length(d, p->m * p->k, p->a), p->a);
  form->b = in.list_count;
  ptx_list_sources(d, &in, ptx_operand_at(d, 2), fragment_length(d, p->k * p->n, p->b), p->b);
  form->c = in.list_count;
  ptx_list_sources(d, &in, ptx_operand_at(d, 3), fragment_length(d, p->m * p->n, p->c), p->c);
  emit_for_whole_warp(d, in);
}

const ptx_opcode ptx_mma_opcodes[] = {{"mma", decode_mma}, {0}};
