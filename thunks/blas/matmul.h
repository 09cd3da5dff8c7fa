/* A matrix product through cuBLASLt, with its epilogue and scales. */
#pragma once

#include "thunks/blas/cublas_lt.h"
#include "thunks/blas/product.h"

typedef enum {
  XRT_MATMUL_A,
  XRT_MATMUL_B,
  XRT_MATMUL_C,
  XRT_MATMUL_D,
  XRT_MATMUL_MATRICES,
  /* The rest are passed as attributes of the operation. */
  XRT_MATMUL_BIAS = XRT_MATMUL_MATRICES,
  XRT_MATMUL_AUX,
  XRT_MATMUL_A_SCALE,
  XRT_MATMUL_B_SCALE,
  XRT_MATMUL_C_SCALE,
  XRT_MATMUL_D_SCALE,
  XRT_MATMUL_D_AMAX,
  XRT_MATMUL_OPERANDS
} xrt_matmul_operand;

typedef struct {
  xrt_product product;
  cublasLtEpilogue_t epilogue;
  xrt_slice slices[XRT_MATMUL_OPERANDS];
  uint32_t alignments[XRT_MATMUL_OPERANDS]; /* 0 for an operand that is not passed. */
  xrt_product_workspace workspace;

  /* XLA's choice: an index into the list that cuBLASLt gave it for this much workspace, or a description. */
  uint64_t rank, ranking_workspace;
  const xla_BlasLtMatmulAlgorithmProto *algorithm;
  bool requires_algorithm;
} xrt_matmul;

typedef struct {
  const xrt_cublas_lt *lt;
  cublasLtMatrixLayout_t layouts[XRT_MATMUL_MATRICES];
  cublasLtMatmulAlgo_t algorithm;
} xrt_matmul_plan;

/* Holds some operands' addresses, so each thread needs its own. */
typedef struct {
  const xrt_cublas_lt *lt;
  cublasLtMatmulDesc_t descriptor;
} xrt_matmul_operation;

/* Fills in all of a zeroed plan but its algorithm. The scope releases it. */
xrt_status xrt_matmul_describe_layouts(xrt_loader *loader, const xrt_matmul *matmul, xrt_matmul_plan *plan);
xrt_status xrt_matmul_describe_operation(xrt_scope *scope, const xrt_cublas_lt *lt, const xrt_matmul *matmul,
                                         xrt_matmul_operation **out_operation, xrt_error *error);

xrt_status xrt_matmul_choose_algorithm(xrt_loader *loader, const xrt_matmul *matmul, xrt_matmul_plan *plan);

/* `addresses` has one for each operand, and then the workspace's. */
xrt_status xrt_matmul_launch(const xrt_matmul *matmul, const xrt_matmul_plan *plan,
                             const xrt_matmul_operation *operation, const CUdeviceptr *addresses,
                             CUstream stream, xrt_error *error);
