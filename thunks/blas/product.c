#include "thunks/blas/product.h"

#include <limits.h>

#include "thunks/blas/operand.h"

static bool find_cuda_type(xrt_type type, cudaDataType_t *out_type) {
  static const struct {
    xrt_type type;
    cudaDataType_t cuda_type;
  } types[] = {
      {XRT_TYPE_F32, CUDA_R_32F},          {XRT_TYPE_BF16, CUDA_R_16BF},      {XRT_TYPE_F16, CUDA_R_16F},
      {XRT_TYPE_F64, CUDA_R_64F},          {XRT_TYPE_C64, CUDA_C_32F},        {XRT_TYPE_C128, CUDA_C_64F},
      {XRT_TYPE_F8E4M3FN, CUDA_R_8F_E4M3}, {XRT_TYPE_F8E5M2, CUDA_R_8F_E5M2}, {XRT_TYPE_S8, CUDA_R_8I},
      {XRT_TYPE_S32, CUDA_R_32I},
  };
  for (size_t i = 0; i < XRT_COUNT(types); i++) {
    *out_type = types[i].cuda_type;
    if (types[i].type == type) return true;
  }
  return false;
}

static bool is_dimension(int64_t value) {
  return value >= 1 && value <= INT_MAX;
}

static xrt_status measure(xrt_decoder *decoder, int batch, const char *what, xrt_matrix *matrix) {
  int64_t lines = matrix->is_row_major ? matrix->rows : matrix->columns;
  int64_t length = matrix->is_row_major ? matrix->columns : matrix->rows;
  int64_t elements = (lines - 1) * matrix->leading + length;
  int64_t last;
  if (matrix->leading < length || elements > XRT_MAX_BYTES || matrix->batch_stride < 0 ||
      __builtin_mul_overflow(matrix->batch_stride, batch - 1, &last) || last > XRT_MAX_BYTES) {
    return xrt_malformed(decoder, "%s has impossible strides", what);
  }
  matrix->size = (uint64_t)(last + elements) * xrt_type_size(matrix->type);
  return XRT_OK;
}

static xrt_status read_matrix(xrt_decoder *decoder, const xla_MatrixLayout *layout, bool honours_transpose,
                              const xrt_product *product, const char *what, xrt_matrix *out_matrix) {
  static const cublasOperation_t operations[] = {CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C};
  bool is_row_major = layout->order == xla_MatrixLayoutOrder_ORDER_ROW_MAJOR;
  if ((!is_row_major && layout->order != xla_MatrixLayoutOrder_ORDER_COLUMN_MAJOR) ||
      (size_t)layout->transpose >= XRT_COUNT(operations)) {
    return xrt_malformed(decoder, "%s has an unknown order or transposition", what);
  }
  if (!is_dimension(layout->num_rows) || !is_dimension(layout->num_cols) ||
      !is_dimension(layout->leading_dim_stride)) {
    return xrt_malformed(decoder, "%s has a dimension outside cuBLAS's range, 1 to %d", what, INT_MAX);
  }
  if (layout->batch_size != product->batch && layout->batch_size != 1) {
    return xrt_malformed(decoder, "%s and the result have different batch sizes", what);
  }
  /* (A * B)' = B' * A', and transposing a matrix only renames its dimensions. */
  *out_matrix = (xrt_matrix){
      .type = (xrt_type)layout->dtype,
      .is_row_major = is_row_major != product->is_swapped,
      .operation = honours_transpose ? operations[layout->transpose] : CUBLAS_OP_N,
      .rows = (int)(product->is_swapped ? layout->num_cols : layout->num_rows),
      .columns = (int)(product->is_swapped ? layout->num_rows : layout->num_cols),
      .leading = (int)layout->leading_dim_stride,
      .batch_stride = layout->batch_stride,
  };
  if (!find_cuda_type(out_matrix->type, &out_matrix->cuda_type)) {
    const char *name = xrt_type_name(out_matrix->type);
    return xrt_fail(decoder->error, XRT_UNSUPPORTED, "%s has %s elements, which cuBLAS cannot multiply", what,
                    name ? name : "unknown");
  }
  return measure(decoder, product->batch, what, out_matrix);
}

static xrt_status check_dimensions(xrt_decoder *decoder, xrt_product *product) {
  const xrt_matrix *a = &product->a, *b = &product->b, *c = &product->c, *d = &product->d;
  bool keeps_a = a->operation == CUBLAS_OP_N, keeps_b = b->operation == CUBLAS_OP_N;
  product->depth = keeps_a ? a->columns : a->rows;
  if ((keeps_a ? a->rows : a->columns) != d->rows || (keeps_b ? b->columns : b->rows) != d->columns ||
      (keeps_b ? b->rows : b->columns) != product->depth || c->rows != d->rows || c->columns != d->columns) {
    return xrt_malformed(decoder, "the matrices' dimensions do not agree");
  }
  return XRT_OK;
}

enum { NO_COMPUTE_TYPE = -1 };

static int compute_type_of_algorithm(xla_PrecisionConfigAlgorithm algorithm) {
  switch (algorithm) {
    case xla_PrecisionConfigAlgorithm_ALG_DOT_F16_F16_F16:
      return CUBLAS_COMPUTE_16F;
    case xla_PrecisionConfigAlgorithm_ALG_DOT_BF16_BF16_F32:
      return CUBLAS_COMPUTE_32F_FAST_16BF;
    case xla_PrecisionConfigAlgorithm_ALG_DOT_TF32_TF32_F32:
      return CUBLAS_COMPUTE_32F_FAST_TF32;
    case xla_PrecisionConfigAlgorithm_ALG_DOT_F64_F64_F64:
      return CUBLAS_COMPUTE_64F;
    case xla_PrecisionConfigAlgorithm_ALG_DOT_ANY_F8_ANY_F8_F32:
    case xla_PrecisionConfigAlgorithm_ALG_DOT_ANY_F8_ANY_F8_F32_FAST_ACCUM:
    case xla_PrecisionConfigAlgorithm_ALG_DOT_F16_F16_F32:
    case xla_PrecisionConfigAlgorithm_ALG_DOT_BF16_BF16_F32_X3:
    case xla_PrecisionConfigAlgorithm_ALG_DOT_BF16_BF16_F32_X6:
    case xla_PrecisionConfigAlgorithm_ALG_DOT_BF16_BF16_F32_X9:
    case xla_PrecisionConfigAlgorithm_ALG_DOT_TF32_TF32_F32_X3:
    case xla_PrecisionConfigAlgorithm_ALG_DOT_F32_F32_F32:
      return CUBLAS_COMPUTE_32F;
    default:
      return NO_COMPUTE_TYPE;
  }
}

static int compute_type_of(const xla_GemmConfigProto *config, xrt_type result) {
  static const int stated[] = {NO_COMPUTE_TYPE,
                               CUBLAS_COMPUTE_16F,
                               CUBLAS_COMPUTE_32F,
                               CUBLAS_COMPUTE_64F,
                               CUBLAS_COMPUTE_32I,
                               CUBLAS_COMPUTE_32F_FAST_16F,
                               CUBLAS_COMPUTE_32F_FAST_16BF,
                               CUBLAS_COMPUTE_32F_FAST_TF32};
  if (config->compute_type) {
    return (size_t)config->compute_type < XRT_COUNT(stated) ? stated[config->compute_type] : NO_COMPUTE_TYPE;
  }
  if (config->precision_algorithm) return compute_type_of_algorithm(config->precision_algorithm);
  if (result == XRT_TYPE_F64 || result == XRT_TYPE_C128) return CUBLAS_COMPUTE_64F;
  if (result == XRT_TYPE_S32) return CUBLAS_COMPUTE_32I;
  /* Precision 2 is HIGHEST. */
  return config->compute_precision <= 1 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

static xrt_type scalar_type_of(cublasComputeType_t compute_type, xrt_type result) {
  if (compute_type == CUBLAS_COMPUTE_16F) return XRT_TYPE_F16;
  if (compute_type == CUBLAS_COMPUTE_32I) return XRT_TYPE_S32;
  if (compute_type == CUBLAS_COMPUTE_64F) return result == XRT_TYPE_C128 ? result : XRT_TYPE_F64;
  return result == XRT_TYPE_C64 ? result : XRT_TYPE_F32;
}

static xrt_status read_arithmetic(xrt_decoder *decoder, const xla_GemmConfigProto *config,
                                  xrt_product *product) {
  int compute_type = compute_type_of(config, product->d.type);
  if (compute_type == NO_COMPUTE_TYPE) {
    return xrt_fail(decoder->error, XRT_UNSUPPORTED,
                    "cuBLAS has no compute type for precision algorithm %d; compile with another",
                    (int)config->precision_algorithm);
  }
  /* The FAST types narrow 32-bit inputs, and cuBLAS documents them for no others. XLA passes them anyway. */
  bool is_fast = compute_type == CUBLAS_COMPUTE_32F_FAST_TF32 ||
                 compute_type == CUBLAS_COMPUTE_32F_FAST_16BF || compute_type == CUBLAS_COMPUTE_32F_FAST_16F;
  bool is_wide = product->a.type == XRT_TYPE_F32 || product->a.type == XRT_TYPE_C64;
  product->compute_type = is_fast && !is_wide ? CUBLAS_COMPUTE_32F : (cublasComputeType_t)compute_type;
  product->accumulates_fast =
      config->precision_algorithm
          ? config->precision_algorithm == xla_PrecisionConfigAlgorithm_ALG_DOT_ANY_F8_ANY_F8_F32_FAST_ACCUM
          : config->compute_precision == 0 && (xrt_is_fp8(product->a.type) || xrt_is_fp8(product->b.type));

  xrt_type scalar_type = scalar_type_of(product->compute_type, product->d.type);
  (void)find_cuda_type(scalar_type, &product->scale_type);
  product->alpha = xrt_scalar_of(scalar_type, config->alpha_real, config->alpha_imag);
  product->beta = xrt_scalar_of(scalar_type, config->beta, 0);
  product->has_alpha = config->alpha_real != 0 || config->alpha_imag != 0;
  product->has_beta = config->beta != 0;
  return XRT_OK;
}

/* grad_x and grad_y are hints for ROCm, and has_d_scale repeats whether the thunk has that slice. */
xrt_status xrt_product_decode(xrt_decoder *decoder, const xla_GemmConfigProto *config, bool has_c,
                              xrt_product *out_product) {
  const xla_MatrixLayout *result = &config->output_layout;
  if (!is_dimension(result->batch_size)) return xrt_malformed(decoder, "the batch size is out of range");
  xrt_product product = {.batch = (int)result->batch_size,
                         .is_swapped = result->order == xla_MatrixLayoutOrder_ORDER_ROW_MAJOR};
  xrt_matrix *left = product.is_swapped ? &product.b : &product.a;
  xrt_matrix *right = product.is_swapped ? &product.a : &product.b;
  XRT_TRY(read_matrix(decoder, &config->lhs_layout, has_c, &product, "the left operand", left));
  XRT_TRY(read_matrix(decoder, &config->rhs_layout, has_c, &product, "the right operand", right));
  XRT_TRY(read_matrix(decoder, result, false, &product, "the result", &product.d));
  XRT_TRY(
      read_matrix(decoder, has_c ? &config->c_layout : result, false, &product, "the addend", &product.c));
  XRT_TRY(check_dimensions(decoder, &product));
  XRT_TRY(read_arithmetic(decoder, config, &product));
  *out_product = product;
  return xrt_decode_detail(decoder, "%s x %s -> %s, m %lld, n %lld, k %d, batch %d",
                           xrt_type_name(left->type), xrt_type_name(right->type),
                           xrt_type_name(product.d.type), (long long)result->num_rows,
                           (long long)result->num_cols, product.depth, product.batch);
}

xrt_status xrt_product_decode_factors(xrt_decoder *decoder, const xrt_product *product, xrt_bytes left,
                                      xrt_bytes right, xrt_slice *out_a, xrt_slice *out_b) {
  const xrt_bytes slices[] = {left, right};
  const char *const names[] = {"the left operand", "the right operand"};
  const size_t a = product->is_swapped, b = !product->is_swapped;
  XRT_TRY(
      xrt_decode_operand(decoder, slices[a], XRT_READ, product->a.size, product->a.type, names[a], out_a));
  return xrt_decode_operand(decoder, slices[b], XRT_READ, product->b.size, product->b.type, names[b], out_b);
}

xrt_status xrt_product_decode_workspace(xrt_decoder *decoder, xrt_thunk *thunk, xrt_bytes bytes,
                                        bool may_be_empty, xrt_product_workspace *out_workspace) {
  xrt_slice slice = {0};
  XRT_TRY(xrt_decode_unused_slice(decoder, bytes, &slice, NULL));
  *out_workspace = (xrt_product_workspace){0};
  if (bytes.data && !slice.size && may_be_empty) return XRT_OK;
  if (slice.size && xrt_decode_alignment_of(decoder, slice) >= XRT_CUBLAS_WORKSPACE_ALIGNMENT) {
    *out_workspace = (xrt_product_workspace){.slice = slice, .size = slice.size};
    return xrt_decode_workspace(decoder, slice);
  }
  out_workspace->size = slice.size ? slice.size : XRT_CUBLAS_WORKSPACE_BYTES;
  out_workspace->is_own = true;
  thunk->traits |= XRT_THUNK_WORKSPACE;
  return XRT_OK;
}
