/* Checks a cuBLASLt product against the manual's rules, and describes it for computing. */
#ifndef XRT_EMULATOR_LIBRARIES_BLAS_LT_PROBLEM_H
#define XRT_EMULATOR_LIBRARIES_BLAS_LT_PROBLEM_H

#include "emulator/libraries/blas/lt_descriptors.h"

enum { LT_FP8_ALIGNMENT = 16 };

typedef struct {
  lt_operation operation;
  lt_layout layouts[LT_OPERAND_COUNT];
  product work; /* without the operands' addresses, alpha and beta, or the workspace */
} lt_problem;

cublasStatus_t lt_problem_read(cublasLtMatmulDesc_t operation,
                               const cublasLtMatrixLayout_t layouts[LT_OPERAND_COUNT], lt_problem *problem);

/* Adds the bias and the auxiliary matrix, whose attributes need not be set before the product is run. */
cublasStatus_t lt_problem_bind_epilogue(lt_problem *problem);

#endif
