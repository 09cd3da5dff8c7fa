/* cuSOLVER's Cholesky, LU and QR factorisations, which can be captured. */
#include "emulator/libraries/solver/request.h"

static solver_request request_on(factor_method *method, element_type type, int m, int n, const void *a,
                                 int lda) {
  return (solver_request){
      {.method = method, .operands = {.a = matrix_result("A", a, type, m, n, lda)}, .batch_count = 1}};
}

static solver_request potrf(element_type type, cublasFillMode_t uplo, int n, const void *a, int lda) {
  solver_request request = request_on(factor_cholesky, type, n, n, a, lda);
  solver_set_triangle(&request, uplo);
  return request;
}

static solver_request potrf_batched(element_type type, cublasFillMode_t uplo, int n, const void *a, int lda,
                                    int batch_count) {
  solver_request request = potrf(type, uplo, n, a, lda);
  request.work.operands.a.is_pointer_array = true;
  request.work.operands.destroys_other_triangle = true;
  request.work.batch_count = batch_count;
  return request;
}

/* Without an array for them there are no pivots. */
static solver_request getrf(element_type type, int m, int n, const void *a, int lda, int *pivots) {
  solver_request request = request_on(factor_lu, type, m, n, a, lda);
  request.work.operands.values =
      matrix_result("the pivots", pivots, ELEMENT_I32, pivots ? smaller(m, n) : 0, 1, 1);
  return request;
}

static solver_request geqrf(element_type type, int m, int n, const void *a, int lda, void *tau) {
  solver_request request = request_on(factor_qr, type, m, n, a, lda);
  request.work.operands.values = matrix_result("tau", tau, type, smaller(m, n), 1, 1);
  return request;
}

static solver_request orgqr(element_type type, int m, int n, int k, const void *a, int lda, const void *tau) {
  solver_request request = request_on(factor_form_q, type, m, n, a, lda);
  request.work.operands.values = matrix_column_major("tau", tau, type, k, 1, 1);
  solver_require(&request, m >= n && n >= k && k >= 0, "forming Q needs m >= n >= k >= 0");
  return request;
}

static solver_request ormqr(element_type type, cublasSideMode_t side, cublasOperation_t operation, int m,
                            int n, int k, const void *a, int lda, const void *tau, const void *c, int ldc) {
  solver_request request = request_on(factor_apply_q, type, m, n, c, ldc);
  factor_operands *operands = &request.work.operands;
  int order = side == CUBLAS_SIDE_LEFT ? m : n;
  operands->a.name = "C";
  operands->u = matrix_column_major("A", a, type, order, k, lda);
  operands->values = matrix_column_major("tau", tau, type, k, 1, 1);
  operands->q_is_on_right = side == CUBLAS_SIDE_RIGHT;
  operands->q_is_adjoint = operation == (element_is_complex(type) ? CUBLAS_OP_C : CUBLAS_OP_T);
  solver_require(&request,
                 (unsigned)side <= CUBLAS_SIDE_RIGHT && (operation == CUBLAS_OP_N || operands->q_is_adjoint),
                 "side must be left or right, and trans N, or T if real, or C if complex");
  solver_require(&request, k >= 0 && k <= order && lda >= larger(order, 1),
                 "k cannot exceed the order of Q, nor that order lda");
  return request;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `scalar` and `real` are types. */
#define DIRECT_ROUTINES(letter, scalar, real, type, symmetric, orthogonal)                                   \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##potrf_bufferSize(                                          \
      cusolverDnHandle_t handle, cublasFillMode_t uplo, int n, scalar *A, int lda, int *lwork) {             \
    SOLVER_QUERY(potrf(type, uplo, n, A, lda), lwork);                                                       \
  }                                                                                                          \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##potrf(cusolverDnHandle_t handle, cublasFillMode_t uplo,    \
                                                        int n, scalar *A, int lda, scalar *work, int lwork,  \
                                                        int *info) {                                         \
    SOLVER_RUN(potrf(type, uplo, n, A, lda), work, lwork, info);                                             \
  }                                                                                                          \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##potrfBatched(cusolverDnHandle_t handle,                    \
                                                               cublasFillMode_t uplo, int n, scalar *A[],    \
                                                               int lda, int *info, int batchSize) {          \
    SOLVER_RUN(potrf_batched(type, uplo, n, A, lda, batchSize), NULL, 0, info);                              \
  }                                                                                                          \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##getrf_bufferSize(cusolverDnHandle_t handle, int m, int n,  \
                                                                   scalar *A, int lda, int *lwork) {         \
    SOLVER_QUERY(getrf(type, m, n, A, lda, NULL), lwork);                                                    \
  }                                                                                                          \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##getrf(cusolverDnHandle_t handle, int m, int n, scalar *A,  \
                                                        int lda, scalar *work, int *pivots, int *info) {     \
    SOLVER_RUN(getrf(type, m, n, A, lda, pivots), work, INT32_MAX, info);                                    \
  }                                                                                                          \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##geqrf_bufferSize(cusolverDnHandle_t handle, int m, int n,  \
                                                                   scalar *A, int lda, int *lwork) {         \
    SOLVER_QUERY(geqrf(type, m, n, A, lda, NULL), lwork);                                                    \
  }                                                                                                          \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##geqrf(cusolverDnHandle_t handle, int m, int n, scalar *A,  \
                                                        int lda, scalar *tau, scalar *work, int lwork,       \
                                                        int *info) {                                         \
    SOLVER_RUN(geqrf(type, m, n, A, lda, tau), work, lwork, info);                                           \
  }                                                                                                          \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##orthogonal##gqr_bufferSize(                                \
      cusolverDnHandle_t handle, int m, int n, int k, const scalar *A, int lda, const scalar *tau,           \
      int *lwork) {                                                                                          \
    SOLVER_QUERY(orgqr(type, m, n, k, A, lda, tau), lwork);                                                  \
  }                                                                                                          \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##orthogonal##gqr(                                           \
      cusolverDnHandle_t handle, int m, int n, int k, scalar *A, int lda, const scalar *tau, scalar *work,   \
      int lwork, int *info) {                                                                                \
    SOLVER_RUN(orgqr(type, m, n, k, A, lda, tau), work, lwork, info);                                        \
  }                                                                                                          \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##orthogonal##mqr_bufferSize(                                \
      cusolverDnHandle_t handle, cublasSideMode_t side, cublasOperation_t trans, int m, int n, int k,        \
      const scalar *A, int lda, const scalar *tau, const scalar *C, int ldc, int *lwork) {                   \
    SOLVER_QUERY(ormqr(type, side, trans, m, n, k, A, lda, tau, C, ldc), lwork);                             \
  }                                                                                                          \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##orthogonal##mqr(                                           \
      cusolverDnHandle_t handle, cublasSideMode_t side, cublasOperation_t trans, int m, int n, int k,        \
      const scalar *A, int lda, const scalar *tau, scalar *C, int ldc, scalar *work, int lwork, int *info) { \
    SOLVER_RUN(ormqr(type, side, trans, m, n, k, A, lda, tau, C, ldc), work, lwork, info);                   \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

SOLVER_FOR_EACH_TYPE(DIRECT_ROUTINES)
