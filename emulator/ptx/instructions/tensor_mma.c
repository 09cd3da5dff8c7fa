/* tcgen05.mma, dense and unscaled. One thread computes the whole product, for both blocks of a pair. */
#include "emulator/ptx/instructions/shared_matrix.h"
#include "emulator/ptx/instructions/tensor_memory.h"

enum { D_ADDRESS, A_SOURCE, B_DESCRIPTOR, INSTRUCTION_DESCRIPTOR, KEEPS_D }; /* operands */
enum { A_IN_TENSOR_MEMORY = 1, FOR_PAIR = 2 };
enum { KIND_F16, KIND_TF32, KIND_F8, KIND_I8, KIND_COUNT };
enum { MAX_EXTENT = 256 };

/* Either factor, as [k][m or n]. */
typedef float factor[DEPTH_BYTES][MAX_EXTENT];

typedef struct {
  ptx_warp *warp;
  const ptx_instruction *in;
  unsigned lane;
  ptx_product product;
  bool is_negated, transposes_a, transposes_b;
  const ptx_block *blocks;
  u32 block_count;
} tensor_product;

static u32 operand_32(const tensor_product *t, unsigned operand) {
  return lanes_32(t->warp, t->in->operands[operand])[t->lane];
}

static void read_instruction_descriptor(tensor_product *t) {
  static const ptx_type accumulators[4] = {TYPE_F16, TYPE_F32, TYPE_S32};
  static const ptx_type factors[KIND_COUNT][8] = {
      [KIND_F16] = {TYPE_F16, TYPE_BF16},
      [KIND_TF32] = {[2] = TYPE_TF32},
      [KIND_F8] = {TYPE_E4M3, TYPE_E5M2},
      [KIND_I8] = {TYPE_U8, TYPE_S8},
  };
  const u32 bits = operand_32(t, INSTRUCTION_DESCRIPTOR), is_sparse = bits >> 2 & 1;
  ptx_product *p = &t->product;
  *p = (ptx_product){
      .m = (bits >> 24 & 31) << 4,
      .n = (bits >> 17 & 63) << 3,
      .d = accumulators[bits >> 4 & 3],
      .c = accumulators[bits >> 4 & 3],
      .a = factors[t->in->operation][bits >> 7 & 7],
      .b = factors[t->in->operation][bits >> 10 & 7],
      .saturates = bits >> 3 & 1,
  };
  t->is_negated = (bits >> 13 ^ bits >> 14) & 1;
  t->transposes_a = bits >> 15 & 1;
  t->transposes_b = bits >> 16 & 1;
  const u32 rows = p->m / t->block_count;
  if (is_sparse || !p->a || !p->b || !p->d || !ptx_types_multiply(p) || (rows != 64 && rows != 128) ||
      !p->n || p->n > MAX_EXTENT || p->n % (CORE_ROWS * t->block_count)) {
    ptx_fault(t->warp, t->lane, PTX_ILLEGAL_INSTRUCTION, "instruction descriptor %#x is not supported", bits);
  }
  p->k = 8 * DEPTH_BYTES / type_bits(p->a);
}

/* Puts a core matrix where it belongs. Its rows start at `row`, and the elements of each at `element`. */
static void scatter_core(const u32 words[WARP_SIZE], ptx_type type, bool is_transposed, u32 row, u32 element,
                         factor out) {
  const u32 per_word = 32 / type_bits(type);
  for (u32 index = 0; index < per_word; index++) {
    float values[WARP_SIZE];
    ptx_unpack(words, type, index, values);
    for (u32 word = 0; word < WARP_SIZE; word++) {
      const u32 i = row + word / 4, j = element + word % 4 * per_word + index;
      *(is_transposed ? &out[i][j] : &out[j][i]) = values[word];
    }
  }
}

/* Reads `extent` rows of A or columns of B from one block. */
static void read_shared(const tensor_product *t, unsigned operand, u32 rank, u32 extent, factor out) {
  const u64 descriptor = lanes_64(t->warp, t->in->operands[operand])[t->lane];
  if (descriptor >> 61 & 1)
    ptx_fault(t->warp, t->lane, PTX_ILLEGAL_INSTRUCTION, "swizzling in atoms of 32 bytes is not supported");
  const bool is_a = operand == A_SOURCE, is_transposed = is_a ? t->transposes_a : t->transposes_b;
  const ptx_type type = is_a ? t->product.a : t->product.b;
  const ptx_shared_matrix matrix = shared_matrix_of(&t->blocks[rank], descriptor, is_transposed);
  const u32 per_row = 8 * CORE_BYTES / type_bits(type);
  const u32 mn_step = is_transposed ? per_row : CORE_ROWS, k_step = is_transposed ? CORE_ROWS : per_row;
  for (u32 mn = 0; mn < extent; mn += mn_step) {
    for (u32 k = 0; k < t->product.k; k += k_step) {
      u32 words[WARP_SIZE];
      read_core(t->warp, &matrix, mn / mn_step, k / k_step, words);
      scatter_core(words, type, is_transposed, is_transposed ? k : mn, is_transposed ? mn : k, out);
    }
  }
}

/* The offset of a block's `row`, for the columns that come from block `part`. With 64 rows, one block uses
 * half of each warp's lanes, and a pair keeps the second half of the columns in the upper 64 lanes. */
static u32 row_offset(const tensor_product *t, u32 row, u32 part) {
  if (t->product.m == 64) return (row / 16 * WARP_SIZE + row % 16) * TENSOR_LANE;
  if (t->product.m == 64 * t->block_count) return (row + 64 * part) * TENSOR_LANE;
  return row * TENSOR_LANE + part * t->product.n / 2;
}

static void read_a(const tensor_product *t, u32 rank, factor out) {
  const u32 rows = t->product.m / t->block_count;
  if (!(t->in->flags & A_IN_TENSOR_MEMORY)) {
    read_shared(t, A_SOURCE, rank, rows, out);
    return;
  }
  for (u32 first = 0; first < rows; first += CORE_ROWS) {
    for (u32 half = 0; half < 2; half++) {
      u32 words[WARP_SIZE];
      for (u32 row = 0; row < CORE_ROWS; row++) {
        const u32 address = operand_32(t, A_SOURCE) + row_offset(t, first + row, 0) + 4 * half;
        memcpy(words + (size_t)4 * row, ptx_tensor_cells(t->warp, &t->blocks[rank], address, 4), CORE_BYTES);
      }
      scatter_core(words, t->product.a, false, first, half * t->product.k / 2, out);
    }
  }
}

HOT static void multiply_row(const tensor_product *t, factor a, factor b, u32 row, u32 *cells) {
  const ptx_product *p = &t->product;
  const u32 columns = p->n / t->block_count;
  float sums[MAX_EXTENT] = {0};
  for (u32 k = 0; k < p->k; k++) {
    const float left = t->is_negated ? -a[k][row] : a[k][row];
    for (u32 n = 0; n < columns; n++) sums[n] += left * b[k][n];
  }
  const bool keeps = operand_32(t, KEEPS_D);
  for (u32 n = 0; n < columns; n++) {
    const u32 old = keeps ? cells[n] : 0;
    if (p->d == TYPE_F32) {
      cells[n] = f32_bits(f32_from_bits(old) + sums[n]);
    } else {
      cells[n] =
          ptx_encode_accumulator((p->d == TYPE_S32 ? (double)(s32)old : f32_from_f16(old)) + sums[n], p);
    }
  }
}

static void multiply_for(tensor_product *t) {
  const u32 first = t->warp->block->rank & ~(t->block_count - 1);
  if (first + t->block_count > t->warp->worker->block_count)
    ptx_fault(t->warp, t->lane, PTX_ILLEGAL_INSTRUCTION, "the block has no peer in its cluster");
  t->blocks = t->warp->worker->blocks + first;
  read_instruction_descriptor(t);
  const u32 rows = t->product.m / t->block_count, columns = t->product.n / t->block_count;
  _Alignas(64) factor a, b;
  for (u32 rank = 0; rank < t->block_count; rank++) {
    read_a(t, rank, a);
    for (u32 part = 0; part < t->block_count; part++) {
      read_shared(t, B_DESCRIPTOR, part, columns, b);
      for (u32 row = 0; row < rows; row++) {
        const u32 address = operand_32(t, D_ADDRESS) + row_offset(t, row, part);
        multiply_row(t, a, b, row, ptx_tensor_cells(t->warp, &t->blocks[rank], address, columns));
      }
    }
  }
}

static void multiply(ptx_warp *warp, const ptx_instruction *in, uint32_t mask) {
  FOR_EACH_LANE (lane, mask) {
    multiply_for(
        &(tensor_product){.warp = warp, .in = in, .lane = lane, .block_count = in->flags & FOR_PAIR ? 2 : 1});
  }
}

void ptx_decode_tensor_mma(ptx_decoder *d) {
  ptx_instruction in = {
      .run = multiply,
      .flow = FLOW_MASKED,
      .flags = ptx_take_cta_group(d) == 2 ? FOR_PAIR : 0,
      .operation = (uint8_t)ptx_choose(d, "kind::f16 kind::tf32 kind::f8f6f4 kind::i8"),
  };
  if (ptx_operand_at(d, 1)->kind == OPERAND_ADDRESS) in.flags |= A_IN_TENSOR_MEMORY;
  in.operands[D_ADDRESS] = ptx_tensor_address(d, 0);
  in.operands[A_SOURCE] =
      in.flags & A_IN_TENSOR_MEMORY ? ptx_tensor_address(d, 1) : ptx_source(d, 1, TYPE_B64);
  in.operands[B_DESCRIPTOR] = ptx_source(d, 2, TYPE_B64);
  in.operands[INSTRUCTION_DESCRIPTOR] = ptx_source(d, 3, TYPE_B32);
  in.operands[KEEPS_D] = ptx_source(d, 4, TYPE_PRED);
  ptx_emit(d, in);
}
