/* cuBLAS's general matrix products. */
#include "emulator/libraries/blas/handle.h"
#include "emulator/libraries/blas/product.h"

/* Stands for the compute type of a routine that has no such argument. */
#define IMPLIED_COMPUTE ((cublasComputeType_t)-1)

typedef struct {
  const void *data;
  cudaDataType type;
  int leading_dimension;
  long long stride;
} gemm_operand;

typedef struct {
  cublasOperation_t transa, transb;
  int m, n, k;
  const void *alpha, *beta;
  gemm_operand a, b, c;
  int batch_count;
  cublasComputeType_t compute;
  cublasGemmAlgo_t algorithm;
  bool uses_pointer_arrays;
} gemm_call;

static bool is_algorithm(cublasGemmAlgo_t algorithm) {
  return (algorithm >= CUBLAS_GEMM_DEFAULT && algorithm <= CUBLAS_GEMM_ALGO23) ||
         (algorithm >= CUBLAS_GEMM_DEFAULT_TENSOR_OP && algorithm <= CUBLAS_GEMM_ALGO15_TENSOR_OP) ||
         algorithm == CUBLAS_GEMM_AUTOTUNE;
}

/* The math mode lets float products use tensor cores, unless the call asks for pedantic arithmetic. */
static cublasComputeType_t effective_compute(cublasHandle_t handle, const gemm_call *call) {
  element_type operands = element_part_type(element_from_cuda(call->a.type));
  cublasComputeType_t compute = call->compute;
  if (compute == IMPLIED_COMPUTE) compute = operands == ELEMENT_F64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
  if (compute != CUBLAS_COMPUTE_32F || operands != ELEMENT_F32) return compute;
  switch (handle->math_mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION) {
    case CUBLAS_TF32_TENSOR_OP_MATH:
      return CUBLAS_COMPUTE_32F_FAST_TF32;
    case CUBLAS_TENSOR_OP_MATH:
      return CUBLAS_COMPUTE_32F_FAST_16F;
    default:
      return compute;
  }
}

/* `rows` and `columns` are the operand's after `operation`. */
static cublasStatus_t describe(const char *name, const gemm_call *call, const gemm_operand *operand,
                               cublasOperation_t operation, int rows, int columns, matrix *result) {
  REQUIRE((unsigned)operation <= CUBLAS_OP_C, CUBLAS_STATUS_INVALID_VALUE, "%d is not an operation on %s",
          operation, name);
  bool is_transposed = operation != CUBLAS_OP_N;
  matrix stored = matrix_column_major(name, operand->data, element_from_cuda(operand->type),
                                      is_transposed ? columns : rows, is_transposed ? rows : columns,
                                      operand->leading_dimension);
  if (!matrix_has_valid_shape(&stored)) return CUBLAS_STATUS_INVALID_VALUE;
  stored.batch_step = operand->stride;
  stored.is_pointer_array = call->uses_pointer_arrays;
  *result = is_transposed ? matrix_transposed(stored) : stored;
  return CUBLAS_STATUS_SUCCESS;
}

static void trace_operand(const char *key, const gemm_operand *operand) {
  blas_trace_matrix(key, operand->data, operand->type, operand->leading_dimension, operand->stride);
}

static void trace(cublasHandle_t handle, const gemm_call *call, const product *work) {
  emu_trace_text(",\"transa\":%d,\"transb\":%d,\"m\":%d,\"n\":%d,\"k\":%d,\"batch\":%d", call->transa,
                 call->transb, call->m, call->n, call->k, call->batch_count);
  coefficient_trace(&work->alpha);
  coefficient_trace(&work->beta);
  trace_operand("a", &call->a);
  trace_operand("b", &call->b);
  trace_operand("c", &call->c);
  emu_trace_int("compute", (int)call->compute);
  emu_trace_int("algo", call->algorithm);
  blas_trace_handle(handle);
}

static cublasStatus_t gemm(const char *name, cublasHandle_t handle, const gemm_call *call) {
  TRY(blas_check_handle(handle));
  REQUIRE(call->batch_count >= 0, CUBLAS_STATUS_INVALID_VALUE, "the batch count is negative");
  REQUIRE(is_algorithm(call->algorithm), CUBLAS_STATUS_INVALID_VALUE, "%d is not an algorithm",
          call->algorithm);
  product work = {.conjugate_a = call->transa == CUBLAS_OP_C,
                  .conjugate_b = call->transb == CUBLAS_OP_C,
                  .batch_count = call->batch_count,
                  .workspace = handle->workspace,
                  .workspace_bytes = handle->workspace_bytes};
  TRY(describe("A", call, &call->a, call->transa, call->m, call->k, &work.a));
  TRY(describe("B", call, &call->b, call->transb, call->k, call->n, &work.b));
  TRY(describe("C", call, &call->c, CUBLAS_OP_N, call->m, call->n, &work.c));
  work.d = work.c;
  work.d.written = true;

  cublasComputeType_t compute = effective_compute(handle, call);
  element_type scale_type = product_scale_type(compute, work.d.type);
  REQUIRE(scale_type != ELEMENT_NONE, CUBLAS_STATUS_INVALID_VALUE, "%d is not a compute type", compute);
  product_set_precision(&work, compute);
  TRY(blas_read_coefficient(handle, "alpha", call->alpha, scale_type, &work.alpha));
  TRY(blas_read_coefficient(handle, "beta", call->beta, scale_type, &work.beta));
  if (!product_types_are_supported(&work, compute) || !product_suits_integer_kernels(&work))
    return CUBLAS_STATUS_NOT_SUPPORTED;
  if (emu_trace_begin(name)) trace(handle, call, &work);
  return product_submit(name, &work, handle->base.stream, blas_capture_flags(handle));
}

/* The parameters that every routine here begins with, and the members of gemm_call that they fill. */
#define SHAPE_PARAMETERS \
  cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k
#define GEMM(...)                            \
  EMU_ENTER(CUBLAS_STATUS_EXECUTION_FAILED); \
  return gemm(__func__, handle, &(gemm_call){transa, transb, m, n, k, alpha, beta, __VA_ARGS__})

EMU_EXPORT cublasStatus_t cublasGemmEx(SHAPE_PARAMETERS, const void *alpha, const void *A, cudaDataType Atype,
                                       int lda, const void *B, cudaDataType Btype, int ldb, const void *beta,
                                       void *C, cudaDataType Ctype, int ldc, cublasComputeType_t computeType,
                                       cublasGemmAlgo_t algo) {
  GEMM({A, Atype, lda}, {B, Btype, ldb}, {C, Ctype, ldc}, 1, computeType, algo);
}

EMU_EXPORT cublasStatus_t cublasSgemmEx(SHAPE_PARAMETERS, const float *alpha, const void *A,
                                        cudaDataType Atype, int lda, const void *B, cudaDataType Btype,
                                        int ldb, const float *beta, void *C, cudaDataType Ctype, int ldc) {
  GEMM({A, Atype, lda}, {B, Btype, ldb}, {C, Ctype, ldc}, 1, IMPLIED_COMPUTE, CUBLAS_GEMM_DEFAULT);
}

EMU_EXPORT cublasStatus_t cublasGemmStridedBatchedEx(SHAPE_PARAMETERS, const void *alpha, const void *A,
                                                     cudaDataType Atype, int lda, long long strideA,
                                                     const void *B, cudaDataType Btype, int ldb,
                                                     long long strideB, const void *beta, void *C,
                                                     cudaDataType Ctype, int ldc, long long strideC,
                                                     int batchCount, cublasComputeType_t computeType,
                                                     cublasGemmAlgo_t algo) {
  GEMM({A, Atype, lda, strideA}, {B, Btype, ldb, strideB}, {C, Ctype, ldc, strideC}, batchCount, computeType,
       algo);
}

EMU_EXPORT cublasStatus_t cublasGemmBatchedEx(SHAPE_PARAMETERS, const void *alpha, const void *const Aarray[],
                                              cudaDataType Atype, int lda, const void *const Barray[],
                                              cudaDataType Btype, int ldb, const void *beta,
                                              void *const Carray[], cudaDataType Ctype, int ldc,
                                              int batchCount, cublasComputeType_t computeType,
                                              cublasGemmAlgo_t algo) {
  GEMM({Aarray, Atype, lda}, {Barray, Btype, ldb}, {Carray, Ctype, ldc}, batchCount, computeType, algo, true);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `scalar` is a type. */
#define TYPED_GEMMS(letter, scalar, type)                                                                   \
  EMU_EXPORT cublasStatus_t cublas##letter##gemm_v2(SHAPE_PARAMETERS, const scalar *alpha, const scalar *A, \
                                                    int lda, const scalar *B, int ldb, const scalar *beta,  \
                                                    scalar *C, int ldc) {                                   \
    GEMM({A, type, lda}, {B, type, ldb}, {C, type, ldc}, 1, IMPLIED_COMPUTE, CUBLAS_GEMM_DEFAULT);          \
  }                                                                                                         \
  EMU_EXPORT cublasStatus_t cublas##letter##gemmStridedBatched(                                             \
      SHAPE_PARAMETERS, const scalar *alpha, const scalar *A, int lda, long long strideA, const scalar *B,  \
      int ldb, long long strideB, const scalar *beta, scalar *C, int ldc, long long strideC,                \
      int batchCount) {                                                                                     \
    GEMM({A, type, lda, strideA}, {B, type, ldb, strideB}, {C, type, ldc, strideC}, batchCount,             \
         IMPLIED_COMPUTE, CUBLAS_GEMM_DEFAULT);                                                             \
  }                                                                                                         \
  EMU_EXPORT cublasStatus_t cublas##letter##gemmBatched(                                                    \
      SHAPE_PARAMETERS, const scalar *alpha, const scalar *const Aarray[], int lda,                         \
      const scalar *const Barray[], int ldb, const scalar *beta, scalar *const Carray[], int ldc,           \
      int batchCount) {                                                                                     \
    GEMM({Aarray, type, lda}, {Barray, type, ldb}, {Carray, type, ldc}, batchCount, IMPLIED_COMPUTE,        \
         CUBLAS_GEMM_DEFAULT, true);                                                                        \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

TYPED_GEMMS(S, float, CUDA_R_32F)
TYPED_GEMMS(D, double, CUDA_R_64F)
TYPED_GEMMS(C, cuComplex, CUDA_C_32F)
TYPED_GEMMS(Z, cuDoubleComplex, CUDA_C_64F)
