/* Matrix factorisations, shared by cuSOLVER and cuBLAS's batched routines.
 *
 * Every type goes through LAPACK's complex double routines: real input keeps its imaginary parts at exactly
 * zero, so one code path serves S, D, C and Z. */
#ifndef XRT_EMULATOR_LIBRARIES_COMMON_FACTOR_H
#define XRT_EMULATOR_LIBRARIES_COMMON_FACTOR_H

#include "emulator/libraries/common/matrix.h"

/* The operands of one factorisation. Those that it does not have are empty. */
typedef struct {
  matrix a;
  matrix values; /* one column: pivots, Householder factors, eigenvalues or singular values */
  matrix u, v;
  matrix info; /* one int32 */
  bool lower;  /* the triangle of `a` that holds a Hermitian matrix */
  bool destroys_other_triangle;
  bool wants_vectors;
  bool v_is_adjoint;
  bool q_is_on_right, q_is_adjoint; /* how the reflectors in `u` multiply `a` */
} factor_operands;

/* Works on one matrix of the batch; `a` holds its packed copy. Returns LAPACK's info, negative if memory ran
 * out. */
typedef int factor_method(const factor_operands *operands, double _Complex *a);

factor_method factor_cholesky, factor_lu, factor_qr, factor_form_q, factor_apply_q, factor_eigen, factor_svd;
/* The right vectors go to `v`. A real matrix gets those of a conjugate pair as a real and an imaginary
 * column. */
factor_method factor_general_eigen;
/* `u` gets the diagonal, and `v` the one beside it. */
factor_method factor_tridiagonal;
/* `u`, `values` and `v` are the diagonals from the lowest, and `a` the right-hand sides. */
factor_method factor_solve_tridiagonal;

typedef struct {
  factor_method *method;
  factor_operands operands;
  int64_t batch_count;
  void *workspace;
  size_t workspace_bytes;
} factorisation;

/* CUDA_ERROR_INVALID_VALUE if an operand is misaligned or out of bounds. */
CUresult factorisation_submit(const char *name, const factorisation *work, CUstream stream);

#endif
