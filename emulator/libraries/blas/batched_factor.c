/* cuBLAS's batched LU and QR factorisations. */
#include "emulator/libraries/blas/handle.h"
#include "emulator/libraries/common/factor.h"

static cublasStatus_t submit(const char *name, cublasHandle_t handle, factorisation *work) {
  TRY(blas_check_handle(handle));
  REQUIRE(work->batch_count >= 0, CUBLAS_STATUS_INVALID_VALUE, "the batch count is negative");
  if (!matrix_has_valid_shape(&work->operands.a)) return CUBLAS_STATUS_INVALID_VALUE;
  work->operands.a.is_pointer_array = true;
  return blas_status(factorisation_submit(name, work, handle->base.stream));
}

/* Without an array for them there are no pivots, and then `info` is optional too. */
static cublasStatus_t getrf(const char *name, cublasHandle_t handle, element_type type, int n, const void *a,
                            int lda, int *pivots, int *info, int batch_count) {
  factorisation work = {
      .method = factor_lu,
      .operands = {.a = matrix_result("A", a, type, n, n, lda),
                   .values = matrix_result("the pivots", pivots, ELEMENT_I32, pivots ? n : 0, 1, n),
                   .info = matrix_result("info", info, ELEMENT_I32, pivots || info, 1, 1)},
      .batch_count = batch_count};
  return submit(name, handle, &work);
}

/* Here `info` is a host value, which only reports on the arguments. */
static cublasStatus_t geqrf(const char *name, cublasHandle_t handle, matrix a, const void *tau, int *info,
                            int batch_count) {
  REQUIRE(info && !emu_is_device_address(info), CUBLAS_STATUS_INVALID_VALUE,
          "info must point to host memory");
  int64_t rank = smaller(a.rows, a.columns);
  factorisation work = {.method = factor_qr,
                        .operands = {.a = a, .values = matrix_result("tau", tau, a.type, rank, 1, rank)},
                        .batch_count = batch_count};
  work.operands.values.is_pointer_array = true;
  cublasStatus_t status = submit(name, handle, &work);
  *info = status == CUBLAS_STATUS_INVALID_VALUE ? -1 : 0;
  return status;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `scalar` is a type. */
#define TYPED_FACTORISATIONS(letter, scalar, type)                                                          \
  EMU_EXPORT cublasStatus_t cublas##letter##getrfBatched(cublasHandle_t handle, int n, scalar *const A[],   \
                                                         int lda, int *P, int *info, int batchSize) {       \
    EMU_ENTER(CUBLAS_STATUS_EXECUTION_FAILED);                                                              \
    return getrf(__func__, handle, type, n, A, lda, P, info, batchSize);                                    \
  }                                                                                                         \
  EMU_EXPORT cublasStatus_t cublas##letter##geqrfBatched(                                                   \
      cublasHandle_t handle, int m, int n, scalar *const Aarray[], int lda, scalar *const TauArray[],       \
      int *info, int batchSize) {                                                                           \
    EMU_ENTER(CUBLAS_STATUS_EXECUTION_FAILED);                                                              \
    return geqrf(__func__, handle, matrix_result("A", Aarray, type, m, n, lda), TauArray, info, batchSize); \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

TYPED_FACTORISATIONS(S, float, ELEMENT_F32)
TYPED_FACTORISATIONS(D, double, ELEMENT_F64)
TYPED_FACTORISATIONS(C, cuComplex, ELEMENT_C64)
TYPED_FACTORISATIONS(Z, cuDoubleComplex, ELEMENT_C128)
