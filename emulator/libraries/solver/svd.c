/* cuSOLVER's singular value decompositions. */
#include "emulator/libraries/solver/request.h"

enum { MAX_BATCHED_SIZE = 32 };

typedef struct {
  element_type type;
  int64_t m, n, lda, ldu, ldv;
  const void *a, *s, *u, *v;
} svd_call;

static solver_request values_only(const svd_call *call) {
  int64_t rank = smaller(call->m, call->n);
  factor_operands operands = {
      .a = matrix_result("A", call->a, call->type, call->m, call->n, call->lda),
      .values = matrix_result("S", call->s, element_part_type(call->type), rank, 1, rank)};
  solver_request request = {.work = {.method = factor_svd, .operands = operands, .batch_count = 1},
                            .waits_for_device = true};
  solver_require(&request, call->ldu >= larger(call->m, 1) && call->ldv >= larger(call->n, 1),
                 "ldu must be at least m, and ldv at least n, even with no vectors");
  return request;
}

static solver_request gesvd_of_size(element_type type, int m, int n) {
  return values_only(&(svd_call){
      .type = type, .m = m, .n = n, .lda = larger(m, 1), .ldu = larger(m, 1), .ldv = larger(n, 1)});
}

static bool is_job(int job) {
  return job == 'A' || job == 'S' || job == 'O' || job == 'N';
}

/* Gives V's adjoint. Job O puts a set of vectors in A. */
static solver_request gesvd(svd_call call, signed char u_job, signed char v_job) {
  solver_request request = values_only(&call);
  factor_operands *operands = &request.work.operands;
  solver_require(&request, call.m >= call.n, "gesvd needs m >= n");
  solver_require(&request, is_job(u_job) && is_job(v_job) && (u_job != 'O' || v_job != 'O'),
                 "jobu and jobvt must be A, S, O or N, and not both O");
  operands->v_is_adjoint = true;
  if (u_job != 'N')
    operands->u = u_job == 'O' ? operands->a
                               : matrix_result("U", call.u, call.type, call.m, u_job == 'A' ? call.m : call.n,
                                               call.ldu);
  if (v_job != 'N')
    operands->v = v_job == 'O' ? matrix_result("A", call.a, call.type, call.n, call.n, call.lda)
                               : matrix_result("VT", call.v, call.type, call.n, call.n, call.ldv);
  return request;
}

/* The other routines give V itself. */
static solver_request with_vectors(svd_call call, cusolverEigMode_t job, bool is_economical) {
  solver_request request = values_only(&call);
  factor_operands *operands = &request.work.operands;
  solver_set_job(&request, job);
  if (!operands->wants_vectors) return request;
  int64_t rank = operands->values.rows;
  operands->u = matrix_result("U", call.u, call.type, call.m, is_economical ? rank : call.m, call.ldu);
  operands->v = matrix_result("V", call.v, call.type, call.n, is_economical ? rank : call.n, call.ldv);
  return request;
}

static solver_request gesvdj(svd_call call, cusolverEigMode_t job, bool is_economical,
                             gesvdjInfo_t settings) {
  solver_request request = with_vectors(call, job, is_economical);
  solver_require_settings(&request, settings, solver_gesvdj_settings);
  return request;
}

static solver_request gesvdj_batched(svd_call call, cusolverEigMode_t job, gesvdjInfo_t settings,
                                     int batch_count) {
  solver_request request = gesvdj(call, job, false, settings);
  solver_require(&request, call.m <= MAX_BATCHED_SIZE && call.n <= MAX_BATCHED_SIZE,
                 "gesvdjBatched takes matrices of at most 32 by 32");
  request.work.batch_count = batch_count;
  return request;
}

#define SVD_CALL(type) ((svd_call){type, m, n, lda, ldu, ldv, A, S, U, V})

/* NOLINTBEGIN(bugprone-macro-parentheses): `scalar` and `real` are types. */
#define SVD_PARAMETERS(scalar, real) \
  int m, int n, scalar *A, int lda, real *S, scalar *U, int ldu, scalar *V, int ldv
#define SVD_ROUTINES(letter, scalar, real, type, symmetric, orthogonal)                                      \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##gesvd_bufferSize(cusolverDnHandle_t handle, int m, int n,  \
                                                                   int *lwork) {                             \
    SOLVER_QUERY(gesvd_of_size(type, m, n), lwork);                                                          \
  }                                                                                                          \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##gesvd(cusolverDnHandle_t handle, signed char jobu,         \
                                                        signed char jobvt, SVD_PARAMETERS(scalar, real),     \
                                                        scalar *work, int lwork, real *rwork, int *info) {   \
    SOLVER_RUN(gesvd(SVD_CALL(type), jobu, jobvt), work, lwork, info);                                       \
  }                                                                                                          \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##gesvdj_bufferSize(                                         \
      cusolverDnHandle_t handle, cusolverEigMode_t jobz, int econ, SVD_PARAMETERS(const scalar, const real), \
      int *lwork, gesvdjInfo_t params) {                                                                     \
    SOLVER_QUERY(gesvdj(SVD_CALL(type), jobz, econ, params), lwork);                                         \
  }                                                                                                          \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##gesvdj(                                                    \
      cusolverDnHandle_t handle, cusolverEigMode_t jobz, int econ, SVD_PARAMETERS(scalar, real),             \
      scalar *work, int lwork, int *info, gesvdjInfo_t params) {                                             \
    SOLVER_RUN(gesvdj(SVD_CALL(type), jobz, econ, params), work, lwork, info);                               \
  }                                                                                                          \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##gesvdjBatched_bufferSize(                                  \
      cusolverDnHandle_t handle, cusolverEigMode_t jobz, SVD_PARAMETERS(const scalar, const real),           \
      int *lwork, gesvdjInfo_t params, int batchSize) {                                                      \
    SOLVER_QUERY(gesvdj_batched(SVD_CALL(type), jobz, params, batchSize), lwork);                            \
  }                                                                                                          \
  EMU_EXPORT cusolverStatus_t cusolverDn##letter##gesvdjBatched(                                             \
      cusolverDnHandle_t handle, cusolverEigMode_t jobz, SVD_PARAMETERS(scalar, real), scalar *work,         \
      int lwork, int *info, gesvdjInfo_t params, int batchSize) {                                            \
    SOLVER_RUN(gesvdj_batched(SVD_CALL(type), jobz, params, batchSize), work, lwork, info);                  \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

SOLVER_FOR_EACH_TYPE(SVD_ROUTINES)

static solver_request with_vector_types(solver_request request, cudaDataType u_type, cudaDataType v_type) {
  solver_require(&request, element_from_cuda(u_type) == request.work.operands.a.type && v_type == u_type,
                 "U and V must have the type of A");
  return request;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `data` is a type. */
#define GENERIC_PARAMETERS(data)                                                                       \
  int64_t m, int64_t n, cudaDataType dataTypeA, data *A, int64_t lda, cudaDataType dataTypeS, data *S, \
      cudaDataType dataTypeU, data *U, int64_t ldu, cudaDataType dataTypeV, data *V, int64_t ldv,      \
      cudaDataType computeType
/* NOLINTEND(bugprone-macro-parentheses) */
#define GENERIC_SVD(routine, ...)                                                                            \
  solver_with_types(                                                                                         \
      with_vector_types(routine(SVD_CALL(element_from_cuda(dataTypeA)), __VA_ARGS__), dataTypeU, dataTypeV), \
      params, dataTypeS, computeType)

EMU_EXPORT cusolverStatus_t cusolverDnXgesvd_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                                        signed char jobu, signed char jobvt,
                                                        GENERIC_PARAMETERS(const void),
                                                        SOLVER_SIZE_PARAMETERS) {
  SOLVER_QUERY_BYTES(GENERIC_SVD(gesvd, jobu, jobvt));
}

EMU_EXPORT cusolverStatus_t cusolverDnXgesvd(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                             signed char jobu, signed char jobvt, GENERIC_PARAMETERS(void),
                                             SOLVER_WORKSPACE_PARAMETERS, int *info) {
  SOLVER_RUN_BYTES(GENERIC_SVD(gesvd, jobu, jobvt), info);
}

EMU_EXPORT cusolverStatus_t cusolverDnXgesvdp_bufferSize(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                                         cusolverEigMode_t jobz, int econ,
                                                         GENERIC_PARAMETERS(const void),
                                                         SOLVER_SIZE_PARAMETERS) {
  SOLVER_QUERY_BYTES(GENERIC_SVD(with_vectors, jobz, econ));
}

EMU_EXPORT cusolverStatus_t cusolverDnXgesvdp(cusolverDnHandle_t handle, cusolverDnParams_t params,
                                              cusolverEigMode_t jobz, int econ, GENERIC_PARAMETERS(void),
                                              SOLVER_WORKSPACE_PARAMETERS, int *d_info, double *h_err_sigma) {
  REQUIRE(h_err_sigma, CUSOLVER_STATUS_INVALID_VALUE, "h_err_sigma is null");
  *h_err_sigma = 0;
  SOLVER_RUN_BYTES(GENERIC_SVD(with_vectors, jobz, econ), d_info);
}
