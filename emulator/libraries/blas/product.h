/* D = epilogue(alpha * A * B + beta * C): the one computation behind cuBLAS's and cuBLASLt's products. */
#ifndef XRT_EMULATOR_LIBRARIES_BLAS_PRODUCT_H
#define XRT_EMULATOR_LIBRARIES_BLAS_PRODUCT_H

#include <cublasLt.h>

#include "emulator/libraries/blas/coefficient.h"

/* The parts that cublasLtEpilogue_t values are made of, beside those that are values themselves. */
enum { EPILOGUE_DRELU = 8, EPILOGUE_BGRAD = 16, EPILOGUE_DGELU = 64, EPILOGUE_AUX = 128 };

/* One float each in device memory, or NULL. */
typedef struct {
  const float *a, *b, *c, *d, *aux;
  float *d_amax, *aux_amax;
} product_scales;

typedef struct {
  matrix a, b; /* m by k and k by n, after any transposition */
  matrix c, d;
  bool conjugate_a, conjugate_b;
  int64_t batch_count;
  element_type operand_rounding, accumulator;
  coefficient alpha, beta;

  unsigned epilogue;
  matrix bias; /* or its gradient; one column */
  matrix aux;  /* for ReLU, a bit mask in bytes */
  product_scales scales;

  void *workspace;
  size_t workspace_bytes;
} product;

/* Whether the manual lists these types for a product without FP8; if not, the error detail says so. */
bool product_types_are_supported(const product *work, cublasComputeType_t compute);

/* Whether int8 operands have the alignment that integer kernels need; if not, the error detail says so. */
bool product_suits_integer_kernels(const product *work);

/* The type of alpha and beta in cuBLAS, and by default in cuBLASLt. ELEMENT_NONE if `compute` is invalid. */
element_type product_scale_type(cublasComputeType_t compute, element_type result);

void product_set_precision(product *work, cublasComputeType_t compute);

/* `flags` are emu_operation's. */
cublasStatus_t product_submit(const char *name, const product *work, CUstream stream, unsigned flags);

#endif
