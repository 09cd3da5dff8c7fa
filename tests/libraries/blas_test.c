#include <cublas_v2.h>

#include "tests/libraries/support.h"

static cublasHandle_t handle;
static const float one = 1, zero = 0;

static int begin(void **state) {
  begin_test(state);
  OK(cublasCreate(&handle));
  return cublasSetStream(handle, streams[0]);
}

static int end(void **state) {
  OK(cublasDestroy(handle));
  return end_test(state);
}

typedef struct {
  cudaDataType operands, result, scale;
  cublasComputeType_t compute;
} gemm_types;

/* Transposing conjugates too, which changes nothing in a real matrix. */
static void check_gemm(gemm_types types, int m, int n, int k, bool transposes_a, bool transposes_b) {
  element_type input = element_from_cuda(types.operands), output = element_from_cuda(types.result);
  double unit = input == ELEMENT_I8 ? 8 : 1;
  double *a = scaled(random_values(2 * m * k), 2 * m * k, unit),
         *b = scaled(random_values(2 * k * n), 2 * k * n, unit);
  double *c = scaled(random_values(2 * m * n), 2 * m * n, unit), alpha[2], beta[2];
  elements_store(element_from_cuda(types.scale), alpha, 1, 1, (double[]){2, 0});
  elements_store(element_from_cuda(types.scale), beta, 1, 1, (double[]){-1, 0});
  void *result = upload(output, c, m * n);
  OK(cublasGemmEx(handle, transposes_a ? CUBLAS_OP_C : CUBLAS_OP_N, transposes_b ? CUBLAS_OP_C : CUBLAS_OP_N,
                  m, n, k, alpha, upload(input, a, m * k), types.operands, transposes_a ? k : m,
                  upload(input, b, k * n), types.operands, transposes_b ? n : k, beta, result, types.result,
                  m, types.compute, CUBLAS_GEMM_DEFAULT));
  double complex *left = widened(input, a, m * k), *right = widened(input, b, k * n),
                 *before = widened(output, c, m * n);
  double complex *expected = product_of(transposes_a ? adjoint_of(left, k, m) : left,
                                        transposes_b ? adjoint_of(right, n, k) : right, m, n, k);
  for (int i = 0; i < m * n; i++) expected[i] = 2 * expected[i] - before[i];
  EXPECT_COMPLEX(download_complex(output, result, m * n), expected, m * n, 0);
}

static void gemm_computes_every_type_and_transposition(void **state) {
  static const gemm_types cases[] = {{CUDA_R_16F, CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F},
                                     {CUDA_R_16BF, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
                                     {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F},
                                     {CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F},
                                     {CUDA_C_32F, CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F},
                                     {CUDA_C_64F, CUDA_C_64F, CUDA_C_64F, CUBLAS_COMPUTE_64F},
                                     {CUDA_R_8I, CUDA_R_32I, CUDA_R_32I, CUBLAS_COMPUTE_32I}};
  for (size_t i = 0; i < COUNT_OF(cases); i++)
    for (int forms = 0; forms < 4; forms++) check_gemm(cases[i], 4, 12, 8, forms & 1, forms & 2);
}

static void gemm_spans_tiles_and_multiplies_vectors(void **state) {
  const gemm_types types = {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32};
  for (int forms = 0; forms < 4; forms++) {
    check_gemm(types, 400, 1, 390, forms & 1, forms & 2);
    check_gemm(types, 1, 400, 390, forms & 1, forms & 2);
    check_gemm(types, 390, 400, 2, forms & 1, forms & 2);
  }
}

static cublasStatus_t square(const void *x, void *result) {
  return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, x, 1, x, 1, &zero, result, 1);
}

static void only_tf32_math_rounds_the_operands(void **state) {
  double x = 1 + 0x1p-11;
  void *input = upload(ELEMENT_F32, &x, 1), *result = upload(ELEMENT_F32, NULL, 1);
  OK(square(input, result));
  EXPECT(ELEMENT_F32, result, (double[]){x * x}, 1, 0);
  OK(cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH));
  OK(square(input, result));
  EXPECT(ELEMENT_F32, result, (double[]){1}, 1, 0);
}

static void batches_follow_strides_and_pointer_arrays(void **state) {
  float *a = upload(ELEMENT_F32, (double[]){2, 0, 3}, 3), *b = upload(ELEMENT_F32, (double[]){5}, 1);
  float *c = upload(ELEMENT_F32, NULL, 2);
  OK(cublasSgemmStridedBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, a, 1, 2, b, 1, 0, &zero, c, 1,
                               1, 2));
  EXPECT(ELEMENT_F32, c, ((double[]){10, 15}), 2, 0);
  float **pointers = upload_bytes((float *[]){a, a + 2, c + 1, c}, 4 * sizeof(float *));
  OK(cublasSgemmBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, (const float **)pointers, 1,
                        (const float **)pointers, 1, &zero, pointers + 2, 1, 2));
  EXPECT(ELEMENT_F32, c, ((double[]){9, 4}), 2, 0);
}

static void gemm_refuses_what_the_manual_forbids(void **state) {
  char *x = upload(ELEMENT_F32, NULL, 16);
#define GEMM(a, a_type, lda, c_type, compute)                                                           \
  cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, 3, 3, 3, &one, a, a_type, lda, x, a_type, 4, &zero, x, \
               c_type, 3, compute, CUBLAS_GEMM_DEFAULT)
  REFUSED(GEMM(x, CUDA_R_32F, 2, CUDA_R_32F, CUBLAS_COMPUTE_32F), CUBLAS_STATUS_INVALID_VALUE,
          "leading dimension of A");
  REFUSED(GEMM(x + 2, CUDA_R_32F, 3, CUDA_R_32F, CUBLAS_COMPUTE_32F), CUBLAS_STATUS_INVALID_VALUE,
          "not aligned");
  REFUSED(GEMM(x, CUDA_R_32F, 8, CUDA_R_32F, CUBLAS_COMPUTE_32F), CUBLAS_STATUS_INVALID_VALUE, "A");
  REFUSED(GEMM(x, CUDA_R_32F, 3, CUDA_R_16F, CUBLAS_COMPUTE_32F), CUBLAS_STATUS_NOT_SUPPORTED, "no product");
  REFUSED(GEMM(x, CUDA_R_8I, 3, CUDA_R_32I, CUBLAS_COMPUTE_32I), CUBLAS_STATUS_NOT_SUPPORTED,
          "multiples of 4");
  REFUSED(cublasSetWorkspace(handle, x + 16, 16), CUBLAS_STATUS_INVALID_VALUE, "256");
  use_device(1);
  REFUSED(square(x, x), CUBLAS_STATUS_EXECUTION_FAILED, "belongs to device 0");
}

static bool captures_an_allocation(const void *input, void *result) {
  begin_capture();
  OK(square(input, result));
  CUgraph graph = end_capture();
  bool allocates = graph_has_node(graph, CU_GRAPH_NODE_TYPE_MEM_ALLOC);
  launch_and_destroy(graph);
  return allocates;
}

static void setting_the_stream_forgets_the_workspace(void **state) {
  void *input = upload(ELEMENT_F32, (double[]){3}, 1), *result = upload(ELEMENT_F32, NULL, 1);
  OK(cublasSetWorkspace(handle, upload_bytes(NULL, 1024), 1024));
  assert_false(captures_an_allocation(input, result));
  EXPECT(ELEMENT_F32, result, (double[]){9}, 1, 0);
  OK(cublasSetStream(handle, streams[0]));
  assert_true(captures_an_allocation(input, result));
}

static void trsm_reads_one_triangle(void **state) {
  double *a = upload(ELEMENT_F64, (double[]){2, 1, NAN, 4}, 4), *b = upload(ELEMENT_F64, (double[]){2, 9}, 2);
  OK(cublasDtrsm(handle, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, CUBLAS_DIAG_NON_UNIT, 2, 1,
                 &(double){2}, a, 2, b, 2));
  EXPECT(ELEMENT_F64, b, ((double[]){2, 4}), 2, 0);
  double **pointers = upload_bytes((double *[]){a, b}, 2 * sizeof(double *));
  OK(cublasDtrsmBatched(handle, CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, CUBLAS_DIAG_UNIT, 1,
                        2, &(double){1}, (const double **)pointers, 2, pointers + 1, 1, 1));
  EXPECT(ELEMENT_F64, b, ((double[]){-2, 4}), 2, 0);
}

static void scal_takes_a_device_factor(void **state) {
  void *x = upload(ELEMENT_C64, (double[]){1, 2, 7, 7, 3, 4}, 3);
  OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
  OK(cublasCscal(handle, 2, upload(ELEMENT_C64, (double[]){0, 1}, 1), x, 2));
  EXPECT(ELEMENT_C64, x, ((double[]){-2, 1, 7, 7, -4, 3}), 3, 0);
}

static void batched_factorisations_report_each_matrix(void **state) {
  float *a = upload(ELEMENT_F32, (double[]){1, 2, 3, 4, 1, 2, 2, 4}, 8),
        *column = upload(ELEMENT_F32, (double[]){3, 4, 0}, 3);
  float **pointers = upload_bytes((float *[]){a, a + 4, column, column + 2}, 4 * sizeof(float *));
  int *pivots = upload(ELEMENT_I32, NULL, 4), *info = upload(ELEMENT_I32, NULL, 2), host_info = 1;
  OK(cublasSgetrfBatched(handle, 2, pointers, 2, pivots, info, 2));
  EXPECT(ELEMENT_F32, a, ((double[]){2, 0.5, 4, 1, 2, 0.5, 4, 0}), 8, 0);
  EXPECT(ELEMENT_I32, pivots, ((double[]){2, 2, 2, 2}), 4, 0);
  EXPECT(ELEMENT_I32, info, ((double[]){0, 2}), 2, 0);
  REFUSED(cublasSgeqrfBatched(handle, 2, 1, pointers + 2, 2, pointers + 3, info, 1),
          CUBLAS_STATUS_INVALID_VALUE, "host memory");
  OK(cublasSgeqrfBatched(handle, 2, 1, pointers + 2, 2, pointers + 3, &host_info, 1));
  EXPECT(ELEMENT_F32, column, ((double[]){-5, 0.5, 1.6}), 3, 1e-7);
  assert_int_equal(host_info, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      LIBRARY_TEST(gemm_computes_every_type_and_transposition),
      LIBRARY_TEST(gemm_spans_tiles_and_multiplies_vectors),
      LIBRARY_TEST(only_tf32_math_rounds_the_operands),
      LIBRARY_TEST(batches_follow_strides_and_pointer_arrays),
      LIBRARY_TEST(gemm_refuses_what_the_manual_forbids),
      LIBRARY_TEST(setting_the_stream_forgets_the_workspace),
      LIBRARY_TEST(trsm_reads_one_triangle),
      LIBRARY_TEST(scal_takes_a_device_factor),
      LIBRARY_TEST(batched_factorisations_report_each_matrix),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
