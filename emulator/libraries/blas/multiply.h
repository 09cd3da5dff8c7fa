/* The sums of a matrix product, computed by OpenBLAS a tile at a time. */
#ifndef XRT_EMULATOR_LIBRARIES_BLAS_MULTIPLY_H
#define XRT_EMULATOR_LIBRARIES_BLAS_MULTIPLY_H

#include "emulator/libraries/blas/product.h"

/* Stores A * B as packed columns, rounded as `work` says. `a` and `b` are one pair from its batch. */
CUresult multiply(const product *work, const matrix *a, const matrix *b, double *sums);

#endif
