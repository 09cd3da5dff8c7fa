/* What the matrix instructions share. In a fragment, lane 4g + t holds part t of row (or column) g. */
#ifndef XRT_EMULATOR_PTX_INSTRUCTIONS_MATRIX_H
#define XRT_EMULATOR_PTX_INSTRUCTIONS_MATRIX_H

#include "emulator/ptx/instructions/lanewise.h"

enum { TILE_ROWS = 16, TILE_COLUMNS = 8, MAX_DEPTH = 64 };

/* 16 rows of A, as its fragments hold them: [p][h][4g + t] is row 8h + g at the depth that goes with b[4p +
 * t]. The order of the depths does not matter as long as A and B agree. */
typedef float ptx_tile_a[MAX_DEPTH / 4][2][WARP_SIZE];
typedef float ptx_tile_b[MAX_DEPTH][TILE_COLUMNS];

typedef struct {
  unsigned m, n, k;
  ptx_type d, a, b, c;
  bool saturates;
} ptx_product;

/* Takes .mMnNkK and .satfinite. */
ptx_product ptx_take_product(ptx_decoder *d);

bool ptx_types_multiply(const ptx_product *product);

/* Of 8 x 8 elements of 16 bits, in place. */
void ptx_transpose(void *matrix);

/* Converts element `index` of 32 packed words. TF32 drops its low bits, as the tensor cores do. */
void ptx_unpack(const u32 words[WARP_SIZE], ptx_type type, unsigned index, float out[WARP_SIZE]);
/* `fragments` are the registers of A, in order. */
void ptx_unpack_a(const u32 *const *fragments, const ptx_product *product, ptx_tile_a out);
void ptx_unpack_b(const u32 *const *fragments, const ptx_product *product, ptx_tile_b out);
/* Rounds or wraps a sum to the type of D. */
u32 ptx_encode_accumulator(double value, const ptx_product *product);
/* d = a * b + c for a tile of 8 columns. `c` and `d` are operands; a NULL `c` is zero. */
void ptx_multiply_tile(const ptx_warp *warp, const ptx_product *product, ptx_tile_a a, ptx_tile_b b,
                       const u32 *c, const u32 *d);

/* Makes an instruction wait for the whole warp. */
static inline void emit_for_whole_warp(ptx_decoder *d, ptx_instruction in) {
  ptx_require(d, ptx_accept(d, "sync") && ptx_accept(d, "aligned"));
  in.operands[MEMBERS_OPERAND] = ptx_u32(d, ALL_LANES);
  in.flow = FLOW_CONVERGENT;
  ptx_emit(d, in);
}

static inline void require_whole_warp(const ptx_warp *warp, uint32_t mask) {
  if (mask != ALL_LANES)
    ptx_fault(warp, first_lane(mask), PTX_ILLEGAL_INSTRUCTION, "only lanes %#x of the warp take part", mask);
}

#endif
