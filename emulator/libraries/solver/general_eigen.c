/* cuSOLVER's eigenvalue routine for any square matrix. */
#include "emulator/libraries/solver/request.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): `data` is a type. */
#define PARAMETERS(data)                                                                                \
  cusolverDnParams_t params, cusolverEigMode_t jobvl, cusolverEigMode_t jobvr, int64_t n,               \
      cudaDataType dataTypeA, data *A, int64_t lda, cudaDataType dataTypeW, data *W,                    \
      cudaDataType dataTypeVL, data *VL, int64_t ldvl, cudaDataType dataTypeVR, data *VR, int64_t ldvr, \
      cudaDataType computeType
/* NOLINTEND(bugprone-macro-parentheses) */
#define GEEV                                                                                                 \
  geev(params, jobvl, jobvr, n, dataTypeA, A, lda, dataTypeW, W, dataTypeVL, VL, ldvl, dataTypeVR, VR, ldvr, \
       computeType)

static solver_request geev(PARAMETERS(const void)) {
  element_type type = element_from_cuda(dataTypeA), value_type = element_from_cuda(dataTypeW);
  int64_t vectors = jobvr == CUSOLVER_EIG_MODE_VECTOR ? n : 0;
  factor_operands operands = {.a = matrix_result("A", A, type, n, n, lda),
                              .values = matrix_result("W", W, value_type, n, 1, n),
                              .v = matrix_result("VR", VR, type, vectors, vectors, ldvr)};
  solver_request request = {.work = {.method = factor_general_eigen, .operands = operands, .batch_count = 1},
                            .waits_for_device = true};
  solver_set_job(&request, jobvr);
  solver_require(&request, jobvl == CUSOLVER_EIG_MODE_NOVECTOR, "left eigenvectors are not supported");
  solver_require(&request, element_is_complex(value_type), "only complex eigenvalues are emulated");
  solver_require(
      &request, dataTypeVL == dataTypeA && dataTypeVR == dataTypeA && ldvl >= 1 && ldvr >= larger(vectors, 1),
      "the vectors need the type of A, and leading dimensions that hold them");
  return solver_with_types(request, params, value_type == ELEMENT_C64 ? CUDA_R_32F : CUDA_R_64F, computeType);
}

EMU_EXPORT cusolverStatus_t cusolverDnXgeev_bufferSize(cusolverDnHandle_t handle, PARAMETERS(const void),
                                                       SOLVER_SIZE_PARAMETERS) {
  SOLVER_QUERY_BYTES(GEEV);
}

EMU_EXPORT cusolverStatus_t cusolverDnXgeev(cusolverDnHandle_t handle, PARAMETERS(void),
                                            SOLVER_WORKSPACE_PARAMETERS, int *info) {
  SOLVER_RUN_BYTES(GEEV, info);
}
