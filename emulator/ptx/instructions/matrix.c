/* Products of tiles. Every type but f64 and b1 is multiplied in f32, which is exact for the integer ones. */
#include "emulator/ptx/instructions/matrix.h"

#include <stdlib.h>

static unsigned read_extent(ptx_decoder *d, const char **cursor, char next) {
  char *end;
  const unsigned long extent = strtoul(*cursor, &end, 10);
  ptx_require(d, extent && extent <= 512 && (!next || *end == next));
  *cursor = end + 1;
  return (unsigned)extent;
}

ptx_product ptx_take_product(ptx_decoder *d) {
  const char *shape = ptx_accept_prefix(d, "m");
  ptx_require(d, shape);
  ptx_product product = {.saturates = ptx_accept(d, "satfinite")};
  product.m = read_extent(d, &shape, 'n');
  product.n = read_extent(d, &shape, 'k');
  product.k = read_extent(d, &shape, '\0');
  return product;
}

static bool is_accumulator_for(ptx_type type, ptx_type factor) {
  if (factor == TYPE_F64) return type == TYPE_F64;
  return type_is_float(factor) ? type == TYPE_F32 || type == TYPE_F16 : type == TYPE_S32;
}

bool ptx_types_multiply(const ptx_product *p) {
  return is_accumulator_for(p->d, p->a) && is_accumulator_for(p->c, p->b) && is_accumulator_for(p->d, p->b) &&
         type_bits(p->a) == type_bits(p->b) && !type_is_pair(p->a) &&
         (type_bits(p->a) <= 32 || p->a == TYPE_F64);
}

HOT void ptx_unpack(const u32 words[WARP_SIZE], ptx_type type, unsigned index, float out[WARP_SIZE]) {
  const unsigned bits = type_bits(type), shift = index * bits, above = 32 - bits - shift;
  if (type == TYPE_TF32 || type == TYPE_BF16) {
    const u32 kept = type == TYPE_TF32 ? 0xffffe000 : 0xffff0000;
    FOR_ALL_LANES(lane) out[lane] = f32_from_bits(words[lane] << above & kept);
  } else if (type == TYPE_F16 || type == TYPE_E5M2) {
    const u32 kept = type == TYPE_F16 ? 0xffff : 0xff00;
    FOR_ALL_LANES(lane) out[lane] = f32_from_f16(words[lane] << above >> 16 & kept);
  } else if (type_is_float(type)) {
    FOR_ALL_LANES(lane) out[lane] = (float)ptx_float_decode(words[lane] >> shift, type);
  } else {
    const s32 kept = type_is_signed(type) ? -1 : (s32)low_bits(bits);
    FOR_ALL_LANES(lane) out[lane] = (float)((s32)(words[lane] << above) >> (32 - bits) & kept);
  }
}

void ptx_unpack_a(const u32 *const *fragments, const ptx_product *product, ptx_tile_a out) {
  const unsigned per_word = 32 / type_bits(product->a), halves = product->m == 8 ? 1 : 2;
  for (unsigned plane = 0; plane < product->k / 4; fragments += halves) {
    for (unsigned index = 0; index < per_word; index++, plane++) {
      for (unsigned half = 0; half < halves; half++)
        ptx_unpack(fragments[half], product->a, index, out[plane][half]);
    }
  }
}

HOT void ptx_unpack_b(const u32 *const *fragments, const ptx_product *product, ptx_tile_b out) {
  const unsigned per_word = 32 / type_bits(product->b);
  for (size_t plane = 0; plane < product->k / 4; fragments++) {
    u32 by_depth[WARP_SIZE];
    const u32 *words = *fragments;
    for (size_t column = 0; column < TILE_COLUMNS; column++) {
      by_depth[column] = words[4 * column];
      by_depth[TILE_COLUMNS + column] = words[4 * column + 1];
      by_depth[2 * TILE_COLUMNS + column] = words[4 * column + 2];
      by_depth[3 * TILE_COLUMNS + column] = words[4 * column + 3];
    }
    for (unsigned index = 0; index < per_word; index++, plane++) {
      ptx_unpack(by_depth, product->b, index, (float *)out + plane * WARP_SIZE);
    }
  }
}

typedef float row_vector __attribute__((vector_size(TILE_COLUMNS * sizeof(float)), aligned(sizeof(float))));

/* Eight rows of the product, which are 2 * lane + i of element i of a fragment. */
static ALWAYS_INLINE void multiply_rows(ptx_tile_a a, ptx_tile_b b, unsigned depth, unsigned half,
                                        float *out) {
  row_vector sums[8] = {0};
  for (unsigned k = 0; k < depth; k++) {
    const row_vector row = *(const row_vector *)b[k];
    const float *column = &a[k / 4][half][k % 4];
#pragma GCC unroll 8
    for (size_t g = 0; g < 8; g++) sums[g] += column[4 * g] * row;
  }
#pragma GCC unroll 8
  for (size_t g = 0; g < 8; g++) ((row_vector *)out)[g] = sums[g];
}

/* Element `index` of an accumulator, in a type other than f32. */
static double read_accumulator(const ptx_warp *warp, const u32 *c, ptx_type type, unsigned index,
                               unsigned lane) {
  if (type == TYPE_F16) return f32_from_f16(lanes_32(warp, c[index / 2])[lane] >> index % 2 * 16);
  const u32 bits = lanes_32(warp, c[index])[lane];
  return type == TYPE_S32 ? (double)(s32)bits : f32_from_bits(bits);
}

u32 ptx_encode_accumulator(double value, const ptx_product *product) {
  if (product->d != TYPE_S32) return (u32)ptx_float_encode(value, product->d, ROUND_NEAREST, false);
  if (product->saturates) value = value > INT32_MAX ? INT32_MAX : value < INT32_MIN ? INT32_MIN : value;
  return (u32)(s64)value;
}

static void accumulate_any(const ptx_warp *warp, const ptx_product *product, const float *sums, const u32 *c,
                           const u32 *d, unsigned lane) {
  u32 results[4] = {0};
  const unsigned count = product->m == 8 ? 2 : 4, per_register = product->d == TYPE_F16 ? 2 : 1;
  for (unsigned i = 0; i < count; i++) {
    const double sum = sums[i / 2 * 2 * WARP_SIZE + 2 * lane + i % 2] +
                       (c ? read_accumulator(warp, c, product->c, i, lane) : 0);
    results[i / per_register] |= ptx_encode_accumulator(sum, product) << i % per_register * 16;
  }
  for (unsigned i = 0; i < count / per_register; i++) lanes_32(warp, d[i])[lane] = results[i];
}

HOT void ptx_multiply_tile(const ptx_warp *warp, const ptx_product *product, ptx_tile_a a, ptx_tile_b b,
                           const u32 *c, const u32 *d) {
  static const float zeros[WARP_SIZE];
  _Alignas(64) float sums[TILE_ROWS * TILE_COLUMNS], results[4][WARP_SIZE];
  for (unsigned half = 0; half < (product->m == 8 ? 1u : 2u); half++)
    multiply_rows(a, b, product->k, half, sums + half * 2 * WARP_SIZE);
  if (product->d != TYPE_F32 || product->c != TYPE_F32) {
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) accumulate_any(warp, product, sums, c, d, lane);
    return;
  }
  for (size_t i = 0; i < 4; i += 2) {
    const float *even = c ? lanes_of(warp, c[i]) : zeros, *odd = c ? lanes_of(warp, c[i + 1]) : zeros;
    const float *pairs = sums + i * WARP_SIZE;
    for (size_t lane = 0; lane < WARP_SIZE; lane++) {
      results[i][lane] = even[lane] + pairs[2 * lane];
      results[i + 1][lane] = odd[lane] + pairs[2 * lane + 1];
    }
  }
  for (size_t i = 0; i < 4; i++) memcpy(lanes_of(warp, d[i]), results[i], sizeof results[i]);
}
