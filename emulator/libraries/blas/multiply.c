#include "emulator/libraries/blas/multiply.h"

#include <cblas.h>
#include <stdlib.h>
#include <string.h>

/* A converted tile stays in the cache until it is used, so weights are read from memory once. */
enum { TILE = 384, FLOAT_SIGN = 31, FLOAT_INFINITY = 0x7f800000, TF32_DROPPED_BITS = 13 };

typedef struct {
  void *values;
  enum CBLAS_TRANSPOSE form;
  int rows, columns; /* as stored */
} tile;

static bool sums_in_float(const product *work) {
  return !element_is_complex(work->a.type) &&
         (work->accumulator == ELEMENT_F32 || work->accumulator == ELEMENT_F16);
}

/* The common cases are plain loops over bits, which the compiler vectorises. */
static void load_floats(element_type type, element_type rounding, const void *memory, int count,
                        float *values) {
  if (type == ELEMENT_F32 && rounding == ELEMENT_NONE) {
    memcpy(values, memory, count * sizeof *values);
  } else if (type == ELEMENT_F32 && rounding == ELEMENT_TF32) {
    const uint32_t unit = 1u << TF32_DROPPED_BITS;
    for (int i = 0; i < count; i++) {
      uint32_t bits;
      memcpy(&bits, (const float *)memory + i, sizeof bits);
      bool is_nan = (int32_t)(bits & ~(1u << FLOAT_SIGN)) > FLOAT_INFINITY;
      bits = is_nan ? bits : (bits + unit / 2 - 1 + (bits >> TF32_DROPPED_BITS & 1)) & ~(unit - 1);
      memcpy(&values[i], &bits, sizeof bits);
    }
  } else if (type == ELEMENT_BF16) {
    for (int i = 0; i < count; i++) {
      uint32_t bits = (uint32_t)((const uint16_t *)memory)[i] << 16;
      memcpy(&values[i], &bits, sizeof bits);
    }
  } else {
    double wide[TILE];
    elements_load(type, memory, 1, count, wide);
    elements_round(rounding, wide, count);
    for (int i = 0; i < count; i++) values[i] = (float)wide[i];
  }
}

/* Converts a tile in its own memory order. */
static tile load_tile(const product *work, matrix source, int64_t row, int64_t column, bool conjugate,
                      void *values) {
  source.data = matrix_element(&source, row, column);
  source.rows = smaller(TILE, source.rows - row);
  source.columns = smaller(TILE, source.columns - column);
  bool by_rows = source.row_step != 1;
  if (by_rows) source = matrix_transposed(source);
  if (sums_in_float(work)) {
    for (int64_t i = 0; i < source.columns; i++)
      load_floats(source.type, work->operand_rounding, matrix_element(&source, 0, i), (int)source.rows,
                  (float *)values + i * source.rows);
  } else {
    double *wide = values;
    size_t count = source.rows * source.columns * element_parts(source.type);
    matrix_load(&source, wide);
    elements_round(work->operand_rounding, wide, count);
    for (size_t i = 1; conjugate && element_is_complex(source.type) && i < count; i += 2) wide[i] = -wide[i];
  }
  return (tile){.values = values,
                .form = by_rows ? CblasTrans : CblasNoTrans,
                .rows = (int)source.rows,
                .columns = (int)source.columns};
}

/* `sums` is a packed tile of the result. */
static void add_product(const product *work, const tile *a, const tile *b, void *sums) {
  int m = a->form == CblasTrans ? a->columns : a->rows, k = a->form == CblasTrans ? a->rows : a->columns;
  int n = b->form == CblasTrans ? b->rows : b->columns;
  const double one[2] = {1, 0};
  if (element_is_complex(work->a.type)) {
    cblas_zgemm(CblasColMajor, a->form, b->form, m, n, k, one, a->values, a->rows, b->values, b->rows, one,
                sums, m);
  } else if (!sums_in_float(work)) {
    cblas_dgemm(CblasColMajor, a->form, b->form, m, n, k, 1, a->values, a->rows, b->values, b->rows, 1, sums,
                m);
  } else if (n == 1) {
    cblas_sgemv(CblasColMajor, a->form, a->rows, a->columns, 1, a->values, a->rows, b->values, 1, 1, sums, 1);
  } else if (m == 1) {
    cblas_sgemv(CblasColMajor, b->form == CblasTrans ? CblasNoTrans : CblasTrans, b->rows, b->columns, 1,
                b->values, b->rows, a->values, 1, 1, sums, 1);
  } else {
    cblas_sgemm(CblasColMajor, a->form, b->form, m, n, k, 1, a->values, a->rows, b->values, b->rows, 1, sums,
                m);
  }
}

CUresult multiply(const product *work, const matrix *a, const matrix *b, double *sums) {
  int64_t m = a->rows, n = b->columns, k = a->columns, parts = (int64_t)element_parts(a->type);
  int64_t tile_m = smaller(m, TILE), tile_n = smaller(n, TILE), tile_k = smaller(k, TILE);
  double *totals = malloc((tile_m * tile_n + (tile_m + tile_n) * tile_k) * parts * sizeof *totals);
  if (!totals) return out_of_host_memory();
  double *a_values = totals + tile_m * tile_n * parts, *b_values = a_values + tile_m * tile_k * parts;
  element_type total_type = sums_in_float(work) ? ELEMENT_F32 : parts == 1 ? ELEMENT_F64 : ELEMENT_C128;
  for (int64_t column = 0; column < n; column += TILE) {
    for (int64_t row = 0; row < m; row += TILE) {
      int64_t rows = smaller(TILE, m - row), columns = smaller(TILE, n - column);
      memset(totals, 0, rows * columns * element_size(total_type));
      for (int64_t first = 0; first < k; first += TILE) {
        tile a_tile = load_tile(work, *a, row, first, work->conjugate_a, a_values);
        tile b_tile = load_tile(work, *b, first, column, work->conjugate_b, b_values);
        add_product(work, &a_tile, &b_tile, totals);
      }
      for (int64_t i = 0; i < columns; i++)
        elements_load(total_type, element_at(total_type, totals, i * rows), 1, rows,
                      sums + ((column + i) * m + row) * parts);
    }
  }
  elements_round(work->accumulator, sums, m * n * parts);
  free(totals);
  return CUDA_SUCCESS;
}
