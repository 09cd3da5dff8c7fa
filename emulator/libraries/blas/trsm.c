/* cuBLAS's triangular solves. */
#include <cblas.h>
#include <complex.h>

#include "emulator/libraries/blas/handle.h"

typedef struct {
  cublasSideMode_t side;
  cublasFillMode_t fill;
  cublasOperation_t operation;
  cublasDiagType_t diagonal;
  int m, n, lda, ldb, batch_count;
  bool uses_pointer_arrays;
} trsm_call;

typedef struct {
  trsm_call call;
  coefficient alpha;
  matrix a, b;
} solve;

static void solve_one(const trsm_call *call, double complex alpha, const matrix *a, const matrix *b) {
  static const enum CBLAS_TRANSPOSE forms[] = {
      [CUBLAS_OP_N] = CblasNoTrans, [CUBLAS_OP_T] = CblasTrans, [CUBLAS_OP_C] = CblasConjTrans};
  enum CBLAS_SIDE side = call->side == CUBLAS_SIDE_LEFT ? CblasLeft : CblasRight;
  enum CBLAS_UPLO fill = call->fill == CUBLAS_FILL_MODE_LOWER ? CblasLower : CblasUpper;
  enum CBLAS_DIAG diagonal = call->diagonal == CUBLAS_DIAG_UNIT ? CblasUnit : CblasNonUnit;
  float complex narrow_alpha = (float complex)alpha;
#define SOLVE_WITH(routine, factor)                                                                       \
  routine(CblasColMajor, side, fill, forms[call->operation], diagonal, call->m, call->n, factor, a->data, \
          call->lda, b->data, call->ldb)
  if (a->type == ELEMENT_F32) SOLVE_WITH(cblas_strsm, crealf(narrow_alpha));
  if (a->type == ELEMENT_F64) SOLVE_WITH(cblas_dtrsm, creal(alpha));
  if (a->type == ELEMENT_C64) SOLVE_WITH(cblas_ctrsm, &narrow_alpha);
  if (a->type == ELEMENT_C128) SOLVE_WITH(cblas_ztrsm, &alpha);
#undef SOLVE_WITH
}

static CUresult run(const void *payload, emu_execution *execution) {
  const solve *work = payload;
  for (int index = 0; !matrix_is_empty(&work->b) && index < work->call.batch_count; index++) {
    matrix a, b;
    TRY(matrix_select(&work->a, index, execution, &a));
    TRY(matrix_select(&work->b, index, execution, &b));
    solve_one(&work->call, coefficient_at(&work->alpha, 0, 0), &a, &b);
  }
  return CUDA_SUCCESS;
}

static void trace(cublasHandle_t handle, const solve *work, cudaDataType type) {
  const trsm_call *call = &work->call;
  emu_trace_text(",\"side\":%d,\"uplo\":%d,\"trans\":%d,\"diag\":%d,\"m\":%d,\"n\":%d,\"batch\":%d",
                 call->side, call->fill, call->operation, call->diagonal, call->m, call->n,
                 call->batch_count);
  coefficient_trace(&work->alpha);
  blas_trace_matrix("a", work->a.data, type, call->lda, 0);
  blas_trace_matrix("b", work->b.data, type, call->ldb, 0);
  blas_trace_handle(handle);
}

static cublasStatus_t trsm(const char *name, cublasHandle_t handle, cudaDataType type, const void *alpha,
                           const void *a, const void *b, trsm_call call) {
  TRY(blas_check_handle(handle));
  REQUIRE((unsigned)call.side <= CUBLAS_SIDE_RIGHT && (unsigned)call.fill <= CUBLAS_FILL_MODE_UPPER &&
              (unsigned)call.operation <= CUBLAS_OP_C && (unsigned)call.diagonal <= CUBLAS_DIAG_UNIT,
          CUBLAS_STATUS_INVALID_VALUE, "side %d, uplo %d, trans %d or diag %d is invalid", call.side,
          call.fill, call.operation, call.diagonal);
  REQUIRE(call.batch_count >= 0, CUBLAS_STATUS_INVALID_VALUE, "the batch count is negative");
  element_type element = element_from_cuda(type);
  int order = call.side == CUBLAS_SIDE_LEFT ? call.m : call.n;
  solve work = {.call = call,
                .a = matrix_column_major("A", a, element, order, order, call.lda),
                .b = matrix_result("B", b, element, call.m, call.n, call.ldb)};
  work.a.is_pointer_array = work.b.is_pointer_array = call.uses_pointer_arrays;
  if (!matrix_has_valid_shape(&work.a) || !matrix_has_valid_shape(&work.b) || !matrix_is_aligned(&work.a) ||
      !matrix_is_aligned(&work.b))
    return CUBLAS_STATUS_INVALID_VALUE;
  TRY(blas_read_coefficient(handle, "alpha", alpha, element, &work.alpha));

  if (emu_trace_begin(name)) trace(handle, &work, type);
  int64_t used_count = matrix_is_empty(&work.b) ? 0 : call.batch_count;
  const emu_range ranges[] = {matrix_range(&work.a, used_count),
                              matrix_range(&work.b, used_count),
                              matrix_range(&work.alpha.source, 1),
                              {.name = "the workspace",
                               .address = handle->workspace,
                               .bytes = handle->workspace_bytes,
                               .written = true}};
  emu_operation operation = {.name = name,
                             .run = run,
                             .payload = &work,
                             .payload_bytes = sizeof work,
                             .ranges = ranges,
                             .range_count = COUNT_OF(ranges),
                             .flags = blas_capture_flags(handle)};
  return blas_status(emu_submit(handle->base.stream, &operation));
}

#define TRSM_PARAMETERS                                                                         \
  cublasHandle_t handle, cublasSideMode_t side, cublasFillMode_t uplo, cublasOperation_t trans, \
      cublasDiagType_t diag, int m, int n

/* NOLINTBEGIN(bugprone-macro-parentheses): `scalar` is a type. */
#define TYPED_TRSMS(letter, scalar, type)                                                                    \
  EMU_EXPORT cublasStatus_t cublas##letter##trsm_v2(TRSM_PARAMETERS, const scalar *alpha, const scalar *A,   \
                                                    int lda, scalar *B, int ldb) {                           \
    EMU_ENTER(CUBLAS_STATUS_EXECUTION_FAILED);                                                               \
    return trsm(__func__, handle, type, alpha, A, B,                                                         \
                (trsm_call){side, uplo, trans, diag, m, n, lda, ldb, 1});                                    \
  }                                                                                                          \
  EMU_EXPORT cublasStatus_t cublas##letter##trsmBatched(TRSM_PARAMETERS, const scalar *alpha,                \
                                                        const scalar *const A[], int lda, scalar *const B[], \
                                                        int ldb, int batchCount) {                           \
    EMU_ENTER(CUBLAS_STATUS_EXECUTION_FAILED);                                                               \
    return trsm(__func__, handle, type, alpha, A, B,                                                         \
                (trsm_call){side, uplo, trans, diag, m, n, lda, ldb, batchCount, true});                     \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

TYPED_TRSMS(S, float, CUDA_R_32F)
TYPED_TRSMS(D, double, CUDA_R_64F)
TYPED_TRSMS(C, cuComplex, CUDA_C_32F)
TYPED_TRSMS(Z, cuDoubleComplex, CUDA_C_64F)
