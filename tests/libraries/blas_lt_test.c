#include <cublasLt.h>

#include "tests/libraries/support.h"

enum { A, B, C, D, OPERANDS };
enum { M = 16, N = 3, K = 32, WORKSPACE_BYTES = 1 << 16, MAX_RESULTS = 16 };

static cublasLtHandle_t handle;

/* D = op(A) * B + beta * C, with A stored transposed, as FP8 needs. */
static struct {
  cublasLtMatmulDesc_t operation;
  cublasLtMatrixLayout_t layouts[OPERANDS];
  cublasLtMatmulPreference_t preference;
  cublasLtMatmulHeuristicResult_t results[MAX_RESULTS];
  int result_count;
  void *operands[OPERANDS], *workspace;
  double *a, *b, *c, sums[M * N];
} problem;

#define SET(name, type, value)                                                                      \
  OK(cublasLtMatmulDescSetAttribute(problem.operation, CUBLASLT_MATMUL_DESC_##name, &(type){value}, \
                                    sizeof(type)))
#define PREFER(name, type, value)                                                                          \
  OK(cublasLtMatmulPreferenceSetAttribute(problem.preference, CUBLASLT_MATMUL_PREF_##name, &(type){value}, \
                                          sizeof(type)))

static void describe(cudaDataType operands, cudaDataType c_type, cudaDataType d_type) {
  const cudaDataType types[] = {operands, operands, c_type, d_type};
  const int rows[] = {K, K, M, M}, columns[] = {M, N, N, N};
  double *values[] = {problem.a = random_values(K * M), problem.b = random_values(K * N),
                      problem.c = random_values(M * N), NULL};
  for (int i = 0; i < OPERANDS; i++) {
    OK(cublasLtMatrixLayoutCreate(&problem.layouts[i], types[i], rows[i], columns[i], rows[i]));
    problem.operands[i] = upload(element_from_cuda(types[i]), values[i], rows[i] * columns[i]);
  }
  for (int i = 0; i < M * N; i++)
    for (int p = 0; p < K; p++) problem.sums[i] += problem.a[p + i % M * K] * problem.b[p + i / M * K];
  SET(TRANSA, int32_t, CUBLAS_OP_T);
}

static int begin(void **state) {
  begin_test(state);
  memset(&problem, 0, sizeof problem);
  problem.workspace = upload_bytes(NULL, WORKSPACE_BYTES);
  OK(cublasLtMatmulDescCreate(&problem.operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  OK(cublasLtMatmulPreferenceCreate(&problem.preference));
  PREFER(MAX_WORKSPACE_BYTES, uint64_t, WORKSPACE_BYTES);
  return cublasLtCreate(&handle);
}

static int end(void **state) {
  for (int i = 0; i < OPERANDS; i++) OK(cublasLtMatrixLayoutDestroy(problem.layouts[i]));
  OK(cublasLtMatmulDescDestroy(problem.operation));
  OK(cublasLtMatmulPreferenceDestroy(problem.preference));
  OK(cublasLtDestroy(handle));
  return end_test(state);
}

static cublasStatus_t choose(void) {
  const cublasLtMatrixLayout_t *layouts = problem.layouts;
  return cublasLtMatmulAlgoGetHeuristic(handle, problem.operation, layouts[A], layouts[B], layouts[C],
                                        layouts[D], problem.preference, MAX_RESULTS, problem.results,
                                        &problem.result_count);
}

static cublasStatus_t run(float beta, size_t workspace_bytes) {
  const cublasLtMatrixLayout_t *layouts = problem.layouts;
  void **operands = problem.operands;
  return cublasLtMatmul(handle, problem.operation, &(float){1}, operands[A], layouts[A], operands[B],
                        layouts[B], &beta, operands[C], layouts[C], operands[D], layouts[D],
                        &problem.results[0].algo, problem.workspace, workspace_bytes, streams[0]);
}

static void run_epilogue(cublasLtEpilogue_t epilogue, float beta) {
  SET(EPILOGUE, uint32_t, epilogue);
  OK(choose());
  OK(run(beta, WORKSPACE_BYTES));
}

static double gelu(double x) {
  return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
}

static void gelu_keeps_its_input_for_the_gradient(void **state) {
  describe(CUDA_R_32F, CUDA_R_32F, CUDA_R_32F);
  double *bias = random_values(M), inputs[M * N], outputs[M * N], gradients[M * N], bias_gradient[M] = {0};
  for (int i = 0; i < M * N; i++) {
    inputs[i] = problem.sums[i] + 2 * problem.c[i] + bias[i % M];
    outputs[i] = gelu(inputs[i]);
    gradients[i] = problem.sums[i] * (gelu(inputs[i] + 1e-6) - gelu(inputs[i] - 1e-6)) / 2e-6;
    bias_gradient[i % M] += gradients[i];
  }
  void *aux = upload(ELEMENT_F32, NULL, M * N), *device_bias = upload(ELEMENT_F32, bias, M);
  SET(BIAS_POINTER, void *, device_bias);
  SET(EPILOGUE_AUX_POINTER, void *, aux);
  SET(EPILOGUE_AUX_LD, int64_t, M);
  run_epilogue(CUBLASLT_EPILOGUE_GELU_AUX_BIAS, 2);
  EXPECT(ELEMENT_F32, aux, inputs, M * N, 0);
  EXPECT(ELEMENT_F32, problem.operands[D], outputs, M * N, 1e-7);
  run_epilogue(CUBLASLT_EPILOGUE_DGELU_BGRAD, 0);
  EXPECT(ELEMENT_F32, problem.operands[D], gradients, M * N, 1e-6);
  EXPECT(ELEMENT_F32, device_bias, bias_gradient, M, 1e-6);
}

static void relu_keeps_a_mask_for_the_gradient(void **state) {
  describe(CUDA_R_16F, CUDA_R_16F, CUDA_R_16F);
  double outputs[M * N], gradients[M * N];
  for (int i = 0; i < M * N; i++) {
    outputs[i] = fmax(problem.sums[i] + problem.c[i], 0);
    gradients[i] = outputs[i] > 0 ? problem.sums[i] : 0;
  }
  SET(EPILOGUE_AUX_POINTER, void *, upload_bytes(NULL, 128 / 8 * N));
  SET(EPILOGUE_AUX_LD, int64_t, 128);
  run_epilogue(CUBLASLT_EPILOGUE_RELU_AUX, 1);
  EXPECT(ELEMENT_F16, problem.operands[D], outputs, M * N, 0);
  run_epilogue(CUBLASLT_EPILOGUE_DRELU, 0);
  EXPECT(ELEMENT_F16, problem.operands[D], gradients, M * N, 0);
  SET(EPILOGUE_AUX_LD, int64_t, M);
  REFUSED(run(0, WORKSPACE_BYTES), CUBLAS_STATUS_INVALID_VALUE, "multiples of 128");
}

static void bias_gradients_sum_an_operand(void **state) {
  describe(CUDA_R_32F, CUDA_R_32F, CUDA_R_32F);
  double a_sums[M] = {0}, b_sums[N] = {0};
  for (int i = 0; i < K * M; i++) a_sums[i / K] += problem.a[i];
  for (int i = 0; i < K * N; i++) b_sums[i / K] += problem.b[i];
  void *bias = upload(ELEMENT_F32, NULL, M);
  SET(BIAS_POINTER, void *, bias);
  run_epilogue(CUBLASLT_EPILOGUE_BGRADA, 0);
  EXPECT(ELEMENT_F32, bias, a_sums, M, 0);
  run_epilogue(CUBLASLT_EPILOGUE_BGRADB, 0);
  EXPECT(ELEMENT_F32, bias, b_sums, N, 0);
}

static void fp8_scales_and_records_the_unscaled_maximum(void **state) {
  describe(CUDA_R_8F_E4M3, CUDA_R_16BF, CUDA_R_8F_E4M3);
  float *scales = upload(ELEMENT_F32, (double[]){2, 3, 0.25, 0}, 4);
  SET(A_SCALE_POINTER, void *, scales);
  SET(B_SCALE_POINTER, void *, scales + 1);
  SET(D_SCALE_POINTER, void *, scales + 2);
  SET(AMAX_D_POINTER, void *, scales + 3);
  run_epilogue(CUBLASLT_EPILOGUE_DEFAULT, 0);
  double *expected = scaled(problem.sums, M * N, 1.5), amax = 0;
  elements_round(ELEMENT_E4M3, expected, M * N);
  for (int i = 0; i < M * N; i++) amax = fmax(amax, fabs(6 * problem.sums[i]));
  EXPECT(ELEMENT_E4M3, problem.operands[D], expected, M * N, 0);
  EXPECT(ELEMENT_F32, scales + 3, &amax, 1, 0);
}

static void algorithms_insist_on_their_workspace_and_alignment(void **state) {
  describe(CUDA_R_32F, CUDA_R_32F, CUDA_R_32F);
  OK(choose());
  assert_true(problem.result_count > 2);
  for (int i = 0; i < problem.result_count; i++)
    assert_true(problem.results[i].workspaceSize <= WORKSPACE_BYTES);
  REFUSED(run(0, problem.results[0].workspaceSize - 1), CUBLAS_STATUS_INVALID_VALUE, "needs a workspace");
  problem.operands[D] = (float *)upload(ELEMENT_F32, NULL, M * N + 4) + 4;
  REFUSED(run(0, WORKSPACE_BYTES), CUBLAS_STATUS_NOT_SUPPORTED, "256 bytes");
  PREFER(MIN_ALIGNMENT_D_BYTES, uint32_t, 16);
  PREFER(MAX_WORKSPACE_BYTES, uint64_t, 0);
  OK(choose());
  OK(run(0, 0));
  EXPECT(ELEMENT_F32, problem.operands[D], problem.sums, M * N, 0);
}

static void descriptors_are_checked(void **state) {
  describe(CUDA_R_32F, CUDA_R_32F, CUDA_R_32F);
  REFUSED(cublasLtMatrixLayoutSetAttribute(problem.layouts[A], CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                                           &(int64_t){1}, 8),
          CUBLAS_STATUS_INVALID_VALUE, "4 bytes");
  REFUSED(run(0, 0), CUBLAS_STATUS_INVALID_VALUE, "did not come from");
  SET(EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_BIAS);
  OK(choose());
  REFUSED(run(0, WORKSPACE_BYTES), CUBLAS_STATUS_INVALID_VALUE, "bias pointer");
  SET(A_SCALE_POINTER, void *, problem.workspace);
  REFUSED(choose(), CUBLAS_STATUS_INVALID_VALUE, "FP8 products only");
  SET(TRANSA, int32_t, CUBLAS_OP_N);
  REFUSED(choose(), CUBLAS_STATUS_INVALID_VALUE, "op(A) is 32 by 16");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      LIBRARY_TEST(gelu_keeps_its_input_for_the_gradient),
      LIBRARY_TEST(relu_keeps_a_mask_for_the_gradient),
      LIBRARY_TEST(bias_gradients_sum_an_operand),
      LIBRARY_TEST(fp8_scales_and_records_the_unscaled_maximum),
      LIBRARY_TEST(algorithms_insist_on_their_workspace_and_alignment),
      LIBRARY_TEST(descriptors_are_checked),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
