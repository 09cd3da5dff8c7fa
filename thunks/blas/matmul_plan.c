/* cuBLASLt's descriptors for a product, and the call. */
#include "thunks/blas/matmul.h"

static void destroy_layouts(xrt_scope *scope, void *object) {
  const xrt_matmul_plan *plan = object;
  for (size_t i = 0; i < XRT_MATMUL_MATRICES && plan->layouts[i]; i++) {
    (void)plan->lt->functions->cublasLtMatrixLayoutDestroy(plan->layouts[i]);
  }
}

static xrt_status describe_layout(const xrt_cublas_lt *lt, const xrt_matrix *matrix, int batch,
                                  cublasLtMatrixLayout_t *out_layout, xrt_error *error) {
  cublasLtMatrixLayout_t layout;
  XRT_TRY(XRT_CUBLAS_LT(lt, error, cublasLtMatrixLayoutCreate, &layout, matrix->cuda_type, matrix->rows,
                        matrix->columns, matrix->leading));
  *out_layout = layout;
#define SET(name, type, value) \
  XRT_CUBLAS_LT_SET(lt, error, MatrixLayout, layout, CUBLASLT_MATRIX_LAYOUT_##name, type, value)
  XRT_TRY(SET(ORDER, int32_t, matrix->is_row_major ? CUBLASLT_ORDER_ROW : CUBLASLT_ORDER_COL));
  XRT_TRY(SET(BATCH_COUNT, int32_t, batch));
  return SET(STRIDED_BATCH_OFFSET, int64_t, matrix->batch_stride);
#undef SET
}

xrt_status xrt_matmul_describe_layouts(xrt_loader *loader, const xrt_matmul *matmul, xrt_matmul_plan *plan) {
  const xrt_product *product = &matmul->product;
  const xrt_matrix *matrices[XRT_MATMUL_MATRICES] = {&product->a, &product->b, &product->c, &product->d};
  XRT_TRY(xrt_cublas_lt_load(loader, &plan->lt));
  XRT_TRY(xrt_scope_defer(loader->scope, destroy_layouts, plan, loader->error));
  for (size_t i = 0; i < XRT_MATMUL_MATRICES; i++) {
    XRT_TRY(describe_layout(plan->lt, matrices[i], product->batch, &plan->layouts[i], loader->error));
  }
  return XRT_OK;
}

static xrt_status set_pointers(const xrt_matmul *matmul, const xrt_matmul_operation *operation,
                               const CUdeviceptr *addresses, xrt_error *error) {
  static const cublasLtMatmulDescAttributes_t attributes[XRT_MATMUL_OPERANDS] = {
      [XRT_MATMUL_BIAS] = CUBLASLT_MATMUL_DESC_BIAS_POINTER,
      [XRT_MATMUL_AUX] = CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER,
      [XRT_MATMUL_A_SCALE] = CUBLASLT_MATMUL_DESC_A_SCALE_POINTER,
      [XRT_MATMUL_B_SCALE] = CUBLASLT_MATMUL_DESC_B_SCALE_POINTER,
      [XRT_MATMUL_C_SCALE] = CUBLASLT_MATMUL_DESC_C_SCALE_POINTER,
      [XRT_MATMUL_D_SCALE] = CUBLASLT_MATMUL_DESC_D_SCALE_POINTER,
      [XRT_MATMUL_D_AMAX] = CUBLASLT_MATMUL_DESC_AMAX_D_POINTER,
  };
  for (size_t i = XRT_MATMUL_MATRICES; i < XRT_MATMUL_OPERANDS; i++) {
    if (!matmul->alignments[i]) continue;
    XRT_TRY(XRT_CUBLAS_LT_SET(operation->lt, error, MatmulDesc, operation->descriptor, attributes[i], void *,
                              xrt_pointer(addresses[i])));
  }
  return XRT_OK;
}

static void destroy_operation(xrt_scope *scope, void *object) {
  const xrt_matmul_operation *operation = object;
  (void)operation->lt->functions->cublasLtMatmulDescDestroy(operation->descriptor);
}

xrt_status xrt_matmul_describe_operation(xrt_scope *scope, const xrt_cublas_lt *lt, const xrt_matmul *matmul,
                                         xrt_matmul_operation **out_operation, xrt_error *error) {
  const xrt_product *product = &matmul->product;
  xrt_matmul_operation *operation = XRT_NEW(&scope->arena, xrt_matmul_operation, 1);
  if (!operation) return xrt_fail_memory(error);
  operation->lt = lt;
  XRT_TRY(XRT_CUBLAS_LT(lt, error, cublasLtMatmulDescCreate, &operation->descriptor, product->compute_type,
                        product->scale_type));
  XRT_TRY(xrt_scope_defer(scope, destroy_operation, operation, error));
  *out_operation = operation;
#define SET(name, type, value) \
  XRT_CUBLAS_LT_SET(lt, error, MatmulDesc, operation->descriptor, CUBLASLT_MATMUL_DESC_##name, type, value)
  XRT_TRY(SET(TRANSA, int32_t, product->a.operation));
  XRT_TRY(SET(TRANSB, int32_t, product->b.operation));
  XRT_TRY(SET(EPILOGUE, uint32_t, matmul->epilogue));
  XRT_TRY(SET(FAST_ACCUM, int8_t, product->accumulates_fast));
  if (matmul->alignments[XRT_MATMUL_AUX]) {
    XRT_TRY(SET(EPILOGUE_AUX_LD, int64_t, product->d.leading));
    XRT_TRY(SET(EPILOGUE_AUX_BATCH_STRIDE, int64_t, product->d.batch_stride));
  }
#undef SET
  /* The heuristics look at which pointers are set, and at their alignment, without following them. */
  CUdeviceptr placeholders[XRT_MATMUL_OPERANDS];
  for (size_t i = 0; i < XRT_MATMUL_OPERANDS; i++) placeholders[i] = matmul->alignments[i];
  return set_pointers(matmul, operation, placeholders, error);
}

xrt_status xrt_matmul_launch(const xrt_matmul *matmul, const xrt_matmul_plan *plan,
                             const xrt_matmul_operation *operation, const CUdeviceptr *addresses,
                             CUstream stream, xrt_error *error) {
  XRT_TRY(set_pointers(matmul, operation, addresses, error));
#define MATRIX(name) xrt_pointer(addresses[XRT_MATMUL_##name]), plan->layouts[XRT_MATMUL_##name]
  return XRT_CUBLAS_LT(plan->lt, error, cublasLtMatmul, plan->lt->handle, operation->descriptor,
                       &matmul->product.alpha, MATRIX(A), MATRIX(B), &matmul->product.beta, MATRIX(C),
                       MATRIX(D), &plan->algorithm, xrt_pointer(addresses[XRT_MATMUL_OPERANDS]),
                       matmul->workspace.size, stream);
#undef MATRIX
}
