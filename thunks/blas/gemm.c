/* A matrix product through cuBLAS, which adds into its result. */
#include "thunks/blas/operand.h"
#include "thunks/blas/product.h"

typedef struct {
  xrt_product product;
  xrt_slice a, b, d;
  xrt_product_workspace workspace;
  cublasGemmAlgo_t algorithm;
} gemm;

static xrt_status check_types(xrt_decoder *decoder, const xrt_product *product) {
  xrt_type input = product->a.type, result = product->d.type;
  bool is_half = input == XRT_TYPE_F16 || input == XRT_TYPE_BF16;
  bool is_known = result == input        ? is_half || xrt_cublas_has_routines_for(input)
                  : input == XRT_TYPE_S8 ? result == XRT_TYPE_S32 || result == XRT_TYPE_F32
                                         : is_half && result == XRT_TYPE_F32;
  if (is_known && product->b.type == input) return XRT_OK;
  return xrt_fail(decoder->error, XRT_UNSUPPORTED, "cuBLAS cannot multiply %s and %s into %s",
                  xrt_type_name(input), xrt_type_name(product->b.type), xrt_type_name(result));
}

/* `deterministic` asks for no atomics, which cuBLAS does not use unless told to. */
static xrt_status decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_GemmThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_GemmThunkProto, &proto));
  XRT_THUNK_DATA(decoder, thunk, gemm, self);
  const xrt_product *product = &self->product;
  XRT_TRY(xrt_product_decode(decoder, &proto.gemm_config, false, &self->product));
  XRT_TRY(check_types(decoder, product));
  XRT_TRY(
      xrt_product_decode_factors(decoder, product, proto.lhs_buffer, proto.rhs_buffer, &self->a, &self->b));
  XRT_TRY(xrt_decode_operand(decoder, proto.output_buffer, XRT_WRITE, product->d.size, product->d.type,
                             "the result", &self->d));
  XRT_TRY(xrt_product_decode_workspace(decoder, thunk, proto.workspace, false, &self->workspace));

  /* With no algorithm XLA calls cublasSgemm and its kin, and allows TF32 through the handle's math mode.
   * The compute type says the same to cublasGemmEx. XLA's other negative numbers also mean no choice. */
  int64_t algorithm = proto.gemm_config.has_algorithm ? proto.gemm_config.algorithm : -1;
  bool is_chosen = algorithm >= 0 && algorithm <= CUBLAS_GEMM_ALGO15_TENSOR_OP;
  self->algorithm = is_chosen ? (cublasGemmAlgo_t)algorithm : CUBLAS_GEMM_DEFAULT;
  if (product->has_alpha || product->has_beta) thunk->traits |= XRT_THUNK_CAPTURED;
  if (product->has_beta) XRT_TRY(xrt_decode_use(decoder, self->d, XRT_READ));
  if (xrt_product_fills(product, self->d)) thunk->traits |= XRT_THUNK_PURE;
  return xrt_decode_needs(decoder, "cuBLAS");
}

static xrt_status load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  const gemm *self = thunk->data;
  return xrt_cublas_load(loader, self->workspace.is_own ? self->workspace.size : 0);
}

static cublasOperation_t operation_of(const xrt_matrix *matrix) {
  return matrix->is_row_major ? CUBLAS_OP_T : CUBLAS_OP_N;
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const gemm *self = thunk->data;
  const xrt_product *p = &self->product;
  if (!p->has_alpha && !p->has_beta) return xrt_run_fill(run, xrt_address(run, self->d), 0, 1, self->d.size);

  const xrt_cublas *cublas = xrt_prepared(run, thunk);
  const void *a = xrt_pointer(xrt_address(run, self->a)), *b = xrt_pointer(xrt_address(run, self->b));
  void *d = xrt_pointer(xrt_address(run, self->d));
  CUdeviceptr workspace = xrt_product_workspace_address(run, &self->workspace);
  XRT_TRY(xrt_cublas_begin(run, cublas, workspace, self->workspace.size));
  if (p->batch == 1) {
    return XRT_CUBLAS(cublas, run->error, cublasGemmEx, operation_of(&p->a), operation_of(&p->b), p->d.rows,
                      p->d.columns, p->depth, &p->alpha, a, p->a.cuda_type, p->a.leading, b, p->b.cuda_type,
                      p->b.leading, &p->beta, d, p->d.cuda_type, p->d.leading, p->compute_type,
                      self->algorithm);
  }
  return XRT_CUBLAS(cublas, run->error, cublasGemmStridedBatchedEx, operation_of(&p->a), operation_of(&p->b),
                    p->d.rows, p->d.columns, p->depth, &p->alpha, a, p->a.cuda_type, p->a.leading,
                    p->a.batch_stride, b, p->b.cuda_type, p->b.leading, p->b.batch_stride, &p->beta, d,
                    p->d.cuda_type, p->d.leading, p->d.batch_stride, p->batch, p->compute_type,
                    self->algorithm);
}

const xrt_thunk_kind xrt_gemm_thunk = {
    .name = "gemm", .decode = decode, .load = load, .prepare = xrt_cublas_prepare, .enqueue = enqueue};
