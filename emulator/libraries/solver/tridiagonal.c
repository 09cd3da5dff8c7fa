/* cuSOLVER's reduction of a Hermitian matrix to a tridiagonal one. */
#include "emulator/libraries/solver/request.h"

static solver_request sytrd(element_type type, cublasFillMode_t uplo, int n, const void *a, int lda,
                            const void *d, const void *e, const void *tau) {
  factor_operands operands = {.a = matrix_result("A", a, type, n, n, lda),
                              .values = matrix_result("tau", tau, type, larger(n - 1, 0), 1, 1),
                              .u = matrix_result("d", d, element_part_type(type), n, 1, 1),
                              .v = matrix_result("e", e, element_part_type(type), larger(n - 1, 0), 1, 1)};
  solver_request request = {.work = {.method = factor_tridiagonal, .operands = operands, .batch_count = 1}};
  solver_set_triangle(&request, uplo);
  return request;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `scalar` and `real` are types. */
#define PARAMETERS(scalar, real) \
  cublasFillMode_t uplo, int n, scalar *A, int lda, real *d, real *e, scalar *tau
#define ROUTINES(letter, scalar, real, type, symmetric, orthogonal)                              \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##symmetric##trd_bufferSize(                     \
      cusolverDnHandle_t handle, PARAMETERS(const scalar, const real), int *lwork) {             \
    SOLVER_QUERY(sytrd(type, uplo, n, A, lda, d, e, tau), lwork);                                \
  }                                                                                              \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##symmetric##trd(                                \
      cusolverDnHandle_t handle, PARAMETERS(scalar, real), scalar *work, int lwork, int *info) { \
    SOLVER_RUN(sytrd(type, uplo, n, A, lda, d, e, tau), work, lwork, info);                      \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

SOLVER_FOR_EACH_TYPE(ROUTINES)
