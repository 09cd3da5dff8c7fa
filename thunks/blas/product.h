/* XLA's GemmConfig in the terms of cuBLAS: D = alpha * A * B + beta * C, with D column-major. */
#pragma once

#include "proto/blas.pb.h"
#include "thunks/blas/cublas.h"
#include "thunks/blas/scalar.h"

typedef struct {
  xrt_type type;
  cudaDataType_t cuda_type;
  bool is_row_major;
  cublasOperation_t operation; /* Only cuBLASLt honours it. */
  int rows, columns, leading;
  int64_t batch_stride; /* In elements; 0 to use one matrix for the whole batch. */
  uint64_t size;        /* The bytes that the whole batch spans. */
} xrt_matrix;

typedef struct {
  xrt_matrix a, b, c, d;
  int batch, depth;
  bool is_swapped; /* A is XLA's right operand, because XLA's result is row-major. */
  cublasComputeType_t compute_type;
  cudaDataType_t scale_type;
  bool accumulates_fast;
  xrt_scalar alpha, beta;
  bool has_alpha, has_beta; /* Whether each is nonzero. */
} xrt_product;

/* Also sets the thunk's detail. Without `has_c`, C is D and the layouts' transpose fields are ignored. */
xrt_status xrt_product_decode(xrt_decoder *decoder, const xla_GemmConfigProto *config, bool has_c,
                              xrt_product *out_product);

/* Decodes the slices of A and B. */
xrt_status xrt_product_decode_factors(xrt_decoder *decoder, const xrt_product *product, xrt_bytes left,
                                      xrt_bytes right, xrt_slice *out_a, xrt_slice *out_b);

/* XLA's workspace if cuBLAS can use it, and otherwise xrt's own. */
typedef struct {
  xrt_slice slice;
  size_t size;
  bool is_own;
} xrt_product_workspace;

xrt_status xrt_product_decode_workspace(xrt_decoder *decoder, xrt_thunk *thunk, xrt_bytes bytes,
                                        bool may_be_empty, xrt_product_workspace *out_workspace);

static inline CUdeviceptr xrt_product_workspace_address(const xrt_run *run,
                                                        const xrt_product_workspace *workspace) {
  return workspace->is_own ? xrt_run_workspace(run) : xrt_address(run, workspace->slice);
}

static inline bool xrt_is_fp8(xrt_type type) {
  return type == XRT_TYPE_F8E4M3FN || type == XRT_TYPE_F8E5M2;
}

/* Whether the result leaves no byte of the slice unwritten. */
static inline bool xrt_product_fills(const xrt_product *product, xrt_slice slice) {
  const xrt_matrix *d = &product->d;
  return slice.size == d->size &&
         d->size == (uint64_t)d->rows * d->columns * product->batch * xrt_type_size(d->type);
}
