#include "emulator/libraries/common/factor.h"

#include <complex.h>
#include <lapacke.h>
#include <math.h>
#include <stdlib.h>

enum { NO_MEMORY = -1, DID_NOT_CONVERGE = 1, REFLECTOR_BLOCK = 32 };

/* LAPACK wants a leading dimension of at least 1, even for an empty matrix. */
static int leading(int64_t rows) {
  return (int)larger(rows, 1);
}

static double complex *complex_allocate(size_t count) {
  return (double complex *)values_allocate(2 * count);
}

static bool is_in_triangle(const factor_operands *operands, int64_t row, int64_t column) {
  return operands->lower ? row >= column : row <= column;
}

static bool is_finite(double complex value) {
  return isfinite(creal(value)) && isfinite(cimag(value));
}

static void fill_with_nan(const matrix *destination) {
  const double not_a_number[2] = {NAN, NAN};
  for (int64_t column = 0; column < destination->columns; column++)
    for (int64_t row = 0; row < destination->rows; row++)
      elements_store(destination->type, matrix_element(destination, row, column), 1, 1, not_a_number);
}

/* The iterative routines cannot converge on such input, and LAPACK would complain on stderr. */
static int give_up(const factor_operands *operands) {
  fill_with_nan(&operands->a);
  fill_with_nan(&operands->values);
  fill_with_nan(&operands->u);
  fill_with_nan(&operands->v);
  return DID_NOT_CONVERGE;
}

int factor_cholesky(const factor_operands *operands, double complex *a) {
  int n = (int)operands->a.rows;
  int info = LAPACKE_zpotrf_work(LAPACK_COL_MAJOR, operands->lower ? 'L' : 'U', n, a, leading(n));
  /* OpenBLAS does not count NaN as a failure to be positive. */
  for (int i = 0; info == 0 && i < n; i++)
    if (isnan(creal(a[i + (int64_t)i * n]))) info = i + 1;
  for (int64_t i = 0; operands->destroys_other_triangle && i < (int64_t)n * n; i++)
    if (!is_in_triangle(operands, i % n, i / n)) a[i] = __builtin_complex(NAN, NAN);
  matrix_store_complex(&operands->a, a, n);
  return info;
}

static int lu_without_pivoting(double complex *a, int64_t m, int64_t n) {
  int info = 0;
  for (int64_t step = 0; step < smaller(m, n); step++) {
    double complex *pivot_column = a + step * m;
    if (pivot_column[step] == 0 && !info) info = (int)step + 1;
    for (int64_t row = step + 1; row < m; row++) pivot_column[row] /= pivot_column[step];
    for (int64_t column = step + 1; column < n; column++)
      for (int64_t row = step + 1; row < m; row++)
        a[row + column * m] -= pivot_column[row] * a[step + column * m];
  }
  return info;
}

int factor_lu(const factor_operands *operands, double complex *a) {
  int m = (int)operands->a.rows, n = (int)operands->a.columns;
  int info = matrix_is_empty(&operands->values)
                 ? lu_without_pivoting(a, m, n)
                 : LAPACKE_zgetrf_work(LAPACK_COL_MAJOR, m, n, a, leading(m), operands->values.data);
  matrix_store_complex(&operands->a, a, m);
  return info;
}

int factor_qr(const factor_operands *operands, double complex *a) {
  int m = (int)operands->a.rows, n = (int)operands->a.columns, work_count = leading(n) * REFLECTOR_BLOCK;
  double complex *tau = complex_allocate((size_t)n + work_count);
  if (!tau) return NO_MEMORY;
  int info = LAPACKE_zgeqrf_work(LAPACK_COL_MAJOR, m, n, a, leading(m), tau, tau + n, work_count);
  matrix_store_complex(&operands->a, a, m);
  matrix_store_complex(&operands->values, tau, n);
  free(tau);
  return info;
}

int factor_form_q(const factor_operands *operands, double complex *a) {
  int m = (int)operands->a.rows, n = (int)operands->a.columns, work_count = leading(n) * REFLECTOR_BLOCK;
  double complex *tau = matrix_load_complex(&operands->values), *work = complex_allocate(work_count);
  int info = NO_MEMORY;
  if (tau && work) {
    info = LAPACKE_zungqr_work(LAPACK_COL_MAJOR, m, n, (int)operands->values.rows, a, leading(m), tau, work,
                               work_count);
    matrix_store_complex(&operands->a, a, m);
  }
  free(tau);
  free(work);
  return info;
}

int factor_apply_q(const factor_operands *operands, double complex *a) {
  int m = (int)operands->a.rows, n = (int)operands->a.columns, work_count = leading(larger(m, n));
  double complex *tau = matrix_load_complex(&operands->values), *work = complex_allocate(work_count);
  double complex *reflectors = matrix_load_complex(&operands->u);
  int info = NO_MEMORY;
  if (tau && work && reflectors) {
    info = LAPACKE_zunmqr_work(LAPACK_COL_MAJOR, operands->q_is_on_right ? 'R' : 'L',
                               operands->q_is_adjoint ? 'C' : 'N', m, n, (int)operands->values.rows,
                               reflectors, leading(operands->u.rows), tau, a, leading(m), work, work_count);
    matrix_store_complex(&operands->a, a, m);
  }
  free(tau);
  free(work);
  free(reflectors);
  return info;
}

int factor_eigen(const factor_operands *operands, double complex *a) {
  int64_t n = operands->a.rows;
  for (int64_t i = 0; i < n * n; i++) {
    if (!is_in_triangle(operands, i % n, i / n)) a[i] = 0;
    if (!is_finite(a[i])) return give_up(operands);
  }
  double *eigenvalues = values_allocate(n);
  if (!eigenvalues) return NO_MEMORY;
  int info = LAPACKE_zheevd(LAPACK_COL_MAJOR, operands->wants_vectors ? 'V' : 'N',
                            operands->lower ? 'L' : 'U', (int)n, a, leading(n), eigenvalues);
  matrix_store(&operands->values, eigenvalues);
  if (operands->wants_vectors) {
    matrix_store_complex(&operands->a, a, n);
  } else {
    fill_with_nan(&operands->a);
  }
  free(eigenvalues);
  return info;
}

/* Complex arithmetic would not keep the eigenvalues of a real matrix in exact conjugate pairs. */
static int real_general_eigen(const factor_operands *operands, double complex *eigenvalues) {
  int n = (int)operands->a.rows;
  double *a = values_allocate(2 * (size_t)n * (n + 1));
  if (!a) return NO_MEMORY;
  double *vectors = a + (size_t)n * n, *real = vectors + (size_t)n * n, *imaginary = real + n;
  matrix_load(&operands->a, a);
  int info = LAPACKE_dgeev(LAPACK_COL_MAJOR, 'N', operands->wants_vectors ? 'V' : 'N', n, a, leading(n), real,
                           imaginary, NULL, 1, vectors, leading(n));
  for (int i = 0; i < n; i++) eigenvalues[i] = __builtin_complex(real[i], imaginary[i]);
  matrix_store(&operands->v, vectors);
  free(a);
  return info;
}

int factor_general_eigen(const factor_operands *operands, double complex *a) {
  int64_t n = operands->a.rows;
  for (int64_t i = 0; i < n * n; i++)
    if (!is_finite(a[i])) return give_up(operands);
  bool is_complex = element_is_complex(operands->a.type);
  double complex *eigenvalues = complex_allocate(is_complex ? n * (n + 1) : n);
  if (!eigenvalues) return NO_MEMORY;
  int info = is_complex ? LAPACKE_zgeev(LAPACK_COL_MAJOR, 'N', operands->wants_vectors ? 'V' : 'N', (int)n, a,
                                        leading(n), eigenvalues, NULL, 1, eigenvalues + n, leading(n))
                        : real_general_eigen(operands, eigenvalues);
  if (is_complex) matrix_store_complex(&operands->v, eigenvalues + n, n);
  matrix_store_complex(&operands->values, eigenvalues, n);
  fill_with_nan(&operands->a);
  free(eigenvalues);
  return info;
}

int factor_tridiagonal(const factor_operands *operands, double complex *a) {
  int n = (int)operands->a.rows, work_count = leading(n) * REFLECTOR_BLOCK;
  double complex *tau = complex_allocate(2 * (size_t)n + work_count);
  if (!tau) return NO_MEMORY;
  double *diagonals = (double *)(tau + n);
  int info = LAPACKE_zhetrd_work(LAPACK_COL_MAJOR, operands->lower ? 'L' : 'U', n, a, leading(n), diagonals,
                                 diagonals + n, tau, tau + 2 * (size_t)n, work_count);
  matrix_store_complex(&operands->a, a, n);
  matrix_store_complex(&operands->values, tau, n);
  matrix_store(&operands->u, diagonals);
  matrix_store(&operands->v, diagonals + n);
  free(tau);
  return info;
}

int factor_solve_tridiagonal(const factor_operands *operands, double complex *a) {
  int m = (int)operands->a.rows, info = NO_MEMORY;
  double complex *lower = matrix_load_complex(&operands->u), *middle = matrix_load_complex(&operands->values);
  double complex *upper = matrix_load_complex(&operands->v);
  if (lower && middle && upper) {
    info = LAPACKE_zgtsv_work(LAPACK_COL_MAJOR, m, (int)operands->a.columns, lower + 1, middle, upper, a, m);
    matrix_store_complex(&operands->a, a, m);
    if (info) fill_with_nan(&operands->a);
  }
  free(lower);
  free(middle);
  free(upper);
  return info;
}

static void store_right_vectors(const factor_operands *operands, double complex *adjoint, int64_t rows) {
  if (operands->v_is_adjoint) {
    matrix_store_complex(&operands->v, adjoint, rows);
    return;
  }
  for (int64_t i = 0; i < rows * operands->a.columns; i++) adjoint[i] = conj(adjoint[i]);
  matrix transposed = matrix_transposed(operands->v);
  matrix_store_complex(&transposed, adjoint, rows);
}

int factor_svd(const factor_operands *operands, double complex *a) {
  int64_t m = operands->a.rows, n = operands->a.columns, rank = smaller(m, n);
  for (int64_t i = 0; i < m * n; i++)
    if (!is_finite(a[i])) return give_up(operands);
  int64_t right_count = operands->v_is_adjoint ? operands->v.rows : operands->v.columns;
  bool is_full = operands->u.columns > rank || right_count > rank;
  int64_t u_columns = is_full ? m : rank, adjoint_rows = is_full ? n : rank;
  double complex *u = complex_allocate(m * u_columns), *adjoint = complex_allocate(adjoint_rows * n);
  double *singular_values = values_allocate(rank);
  int info = NO_MEMORY;
  if (u && adjoint && singular_values) {
    info = LAPACKE_zgesdd(LAPACK_COL_MAJOR, is_full ? 'A' : 'S', (int)m, (int)n, a, leading(m),
                          singular_values, u, leading(m), adjoint, leading(adjoint_rows));
    /* The input is destroyed, unless it then receives one set of vectors. */
    fill_with_nan(&operands->a);
    matrix_store(&operands->values, singular_values);
    matrix_store_complex(&operands->u, u, m);
    store_right_vectors(operands, adjoint, adjoint_rows);
  }
  free(u);
  free(adjoint);
  free(singular_values);
  return info;
}

static CUresult factor_one(const factorisation *work, int64_t index, emu_execution *execution) {
  factor_operands one = work->operands;
  TRY(matrix_select(&work->operands.a, index, execution, &one.a));
  TRY(matrix_select(&work->operands.values, index, execution, &one.values));
  TRY(matrix_select(&work->operands.u, index, execution, &one.u));
  TRY(matrix_select(&work->operands.v, index, execution, &one.v));
  TRY(matrix_select(&work->operands.info, index, execution, &one.info));
  double complex *a = matrix_load_complex(&one.a);
  double info = a ? work->method(&one, a) : NO_MEMORY;
  free(a);
  if (info < 0) return out_of_host_memory();
  matrix_store(&one.info, &info);
  return CUDA_SUCCESS;
}

static CUresult run(const void *payload, emu_execution *execution) {
  const factorisation *work = payload;
  workspace_scribble(work->workspace, work->workspace_bytes);
  for (int64_t index = 0; index < work->batch_count; index++) TRY(factor_one(work, index, execution));
  workspace_scribble(work->workspace, work->workspace_bytes);
  return CUDA_SUCCESS;
}

CUresult factorisation_submit(const char *name, const factorisation *work, CUstream stream) {
  const factor_operands *operands = &work->operands;
  const matrix *all[] = {&operands->a, &operands->values, &operands->u, &operands->v, &operands->info};
  emu_range ranges[COUNT_OF(all) + 1] = {
      {.name = "the workspace", .address = work->workspace, .bytes = work->workspace_bytes, .written = true}};
  for (size_t i = 0; i < COUNT_OF(all); i++) {
    if (!matrix_is_aligned(all[i])) return CUDA_ERROR_INVALID_VALUE;
    ranges[i + 1] = matrix_range(all[i], work->batch_count);
  }
  if (emu_trace_begin(name)) {
    emu_trace_int("m", operands->a.rows);
    emu_trace_int("n", operands->a.columns);
    emu_trace_int("batch", work->batch_count);
    emu_trace_pointer("a", operands->a.data);
    emu_trace_int("lda", operands->a.column_step);
    emu_trace_pointer("workspace", work->workspace);
  }
  return emu_submit(stream, &(emu_operation){.name = name,
                                             .run = run,
                                             .payload = work,
                                             .payload_bytes = sizeof *work,
                                             .ranges = ranges,
                                             .range_count = COUNT_OF(ranges)});
}
