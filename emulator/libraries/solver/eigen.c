/* cuSOLVER's eigenvalue routines for symmetric and Hermitian matrices. */
#include "emulator/libraries/solver/request.h"

static solver_request syev(element_type type, cusolverEigMode_t job, cublasFillMode_t uplo, int64_t n,
                           const void *a, int64_t lda, const void *w, int64_t batch_count) {
  factor_operands operands = {.a = matrix_result("A", a, type, n, n, lda),
                              .values = matrix_result("W", w, element_part_type(type), n, 1, n)};
  solver_request request = {.work = {factor_eigen, operands, batch_count}, .waits_for_device = true};
  solver_set_job(&request, job);
  solver_set_triangle(&request, uplo);
  return request;
}

static solver_request with_jacobi(solver_request request, syevjInfo_t settings) {
  solver_require_settings(&request, settings, solver_syevj_settings);
  return request;
}

#define SYEV(type, batch_count) syev(type, jobz, uplo, n, A, lda, W, batch_count)

/* NOLINTBEGIN(bugprone-macro-parentheses): `scalar` and `real` are types. */
#define EIGEN_PARAMETERS(scalar, real) \
  cusolverEigMode_t jobz, cublasFillMode_t uplo, int n, scalar *A, int lda, real *W
#define EIGEN_ROUTINES(letter, scalar, real, type, symmetric, orthogonal)                                    \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##symmetric##evd_bufferSize(                                 \
      cusolverDnHandle_t handle, EIGEN_PARAMETERS(const scalar, const real), int *lwork) {                   \
    SOLVER_QUERY(SYEV(type, 1), lwork);                                                                      \
  }                                                                                                          \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##symmetric##evd(                                            \
      cusolverDnHandle_t handle, EIGEN_PARAMETERS(scalar, real), scalar *work, int lwork, int *info) {       \
    SOLVER_RUN(SYEV(type, 1), work, lwork, info);                                                            \
  }                                                                                                          \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##symmetric##evj_bufferSize(                                 \
      cusolverDnHandle_t handle, EIGEN_PARAMETERS(const scalar, const real), int *lwork,                     \
      syevjInfo_t params) {                                                                                  \
    SOLVER_QUERY(with_jacobi(SYEV(type, 1), params), lwork);                                                 \
  }                                                                                                          \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##symmetric##evj(                                            \
      cusolverDnHandle_t handle, EIGEN_PARAMETERS(scalar, real), scalar *work, int lwork, int *info,         \
      syevjInfo_t params) {                                                                                  \
    SOLVER_RUN(with_jacobi(SYEV(type, 1), params), work, lwork, info);                                       \
  }                                                                                                          \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##symmetric##evjBatched_bufferSize(                          \
      cusolverDnHandle_t handle, EIGEN_PARAMETERS(const scalar, const real), int *lwork, syevjInfo_t params, \
      int batchSize) {                                                                                       \
    SOLVER_QUERY(with_jacobi(SYEV(type, batchSize), params), lwork);                                         \
  }                                                                                                          \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##symmetric##evjBatched(                                     \
      cusolverDnHandle_t handle, EIGEN_PARAMETERS(scalar, real), scalar *work, int lwork, int *info,         \
      syevjInfo_t params, int batchSize) {                                                                   \
    SOLVER_RUN(with_jacobi(SYEV(type, batchSize), params), work, lwork, info);                               \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

SOLVER_FOR_EACH_TYPE(EIGEN_ROUTINES)

/* NOLINTBEGIN(bugprone-macro-parentheses): `data` is a type. */
#define GENERIC_PARAMETERS(data)                                                                          \
  cusolverEigMode_t jobz, cublasFillMode_t uplo, int64_t n, cudaDataType dataTypeA, data *A, int64_t lda, \
      cudaDataType dataTypeW, data *W, cudaDataType computeType
/* NOLINTEND(bugprone-macro-parentheses) */
#define GENERIC_SYEV(batch_count) \
  solver_with_types(SYEV(element_from_cuda(dataTypeA), batch_count), params, dataTypeW, computeType)

EMU_EXPORT cusolverStatus_t cusolverDnXsyevd_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                                        GENERIC_PARAMETERS(const void),
                                                        SOLVER_SIZE_PARAMETERS) {
  SOLVER_QUERY_BYTES(GENERIC_SYEV(1));
}

EMU_EXPORT cusolverStatus_t cusolverDnXsyevd(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                             GENERIC_PARAMETERS(void), SOLVER_WORKSPACE_PARAMETERS,
                                             int *info) {
  SOLVER_RUN_BYTES(GENERIC_SYEV(1), info);
}

EMU_EXPORT cusolverStatus_t cusolverDnXsyevBatched_bufferSize(cusolverDnHandle_t handle,
                                                              cusolverDnParams_t params,
                                                              GENERIC_PARAMETERS(const void),
                                                              SOLVER_SIZE_PARAMETERS, int64_t batchSize) {
  SOLVER_QUERY_BYTES(GENERIC_SYEV(batchSize));
}

EMU_EXPORT cusolverStatus_t cusolverDnXsyevBatched(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                                   GENERIC_PARAMETERS(void), SOLVER_WORKSPACE_PARAMETERS,
                                                   int *info, int64_t batchSize) {
  SOLVER_RUN_BYTES(GENERIC_SYEV(batchSize), info);
}
