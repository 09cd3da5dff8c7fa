#include "thunks/blas/matmul.h"

#include "thunks/blas/operand.h"

enum { BLOCK_SCALING = 2, MAX_ALIGNMENT = 256 };

typedef struct {
  cublasLtEpilogue_t value; /* 0 for the SiLU ones, which only ROCm has. */
  bool has_bias, has_aux;
} epilogue;

static const epilogue epilogues[] = {
    [xla_BlasLtEpilogueProto_EPILOGUE_DEFAULT] = {.value = CUBLASLT_EPILOGUE_DEFAULT},
    [xla_BlasLtEpilogueProto_EPILOGUE_RELU] = {.value = CUBLASLT_EPILOGUE_RELU},
    [xla_BlasLtEpilogueProto_EPILOGUE_BIAS] = {.value = CUBLASLT_EPILOGUE_BIAS, .has_bias = true},
    [xla_BlasLtEpilogueProto_EPILOGUE_BIAS_THEN_RELU] = {.value = CUBLASLT_EPILOGUE_RELU_BIAS,
                                                         .has_bias = true},
    [xla_BlasLtEpilogueProto_EPILOGUE_GELU] = {.value = CUBLASLT_EPILOGUE_GELU},
    [xla_BlasLtEpilogueProto_EPILOGUE_GELU_WITH_AUX] = {.value = CUBLASLT_EPILOGUE_GELU_AUX, .has_aux = true},
    [xla_BlasLtEpilogueProto_EPILOGUE_BIAS_THEN_GELU] = {.value = CUBLASLT_EPILOGUE_GELU_BIAS,
                                                         .has_bias = true},
    [xla_BlasLtEpilogueProto_EPILOGUE_BIAS_THEN_GELU_WITH_AUX] = {.value = CUBLASLT_EPILOGUE_GELU_AUX_BIAS,
                                                                  true,
                                                                  true},
};

/* What the thunk asks for that cuBLASLt is not given by XLA either; or NULL. */
static const char *lacking(const xla_CublasLtMatmulThunkProto *proto) {
  if (proto->grouped_gemm_config.data || proto->group_sizes.data) return "a grouped matrix product";
  if ((uint32_t)proto->gemm_config.scale_mode >= BLOCK_SCALING) return "a block-scaled matrix product";
  if ((size_t)proto->epilogue >= XRT_COUNT(epilogues) || !epilogues[proto->epilogue].value) {
    return "a matrix product with a SiLU or unknown epilogue";
  }
  return NULL;
}

static xrt_status read_matrices(xrt_decoder *decoder, const xla_CublasLtMatmulThunkProto *proto,
                                xrt_matmul *self) {
  const xrt_product *product = &self->product;
  const xrt_matrix *c = &product->c, *d = &product->d;
  xrt_slice *slices = self->slices;
  XRT_TRY(xrt_product_decode_factors(decoder, product, proto->a, proto->b, &slices[XRT_MATMUL_A],
                                     &slices[XRT_MATMUL_B]));
  if (product->has_beta) {
    XRT_TRY(xrt_decode_operand(decoder, proto->c, XRT_READ, c->size, c->type, "the addend",
                               &slices[XRT_MATMUL_C]));
  }
  XRT_TRY(xrt_decode_operand(decoder, proto->d, XRT_WRITE, d->size, d->type, "the result",
                             &slices[XRT_MATMUL_D]));
  if (epilogues[proto->epilogue].has_bias) {
    /* With FP8 factors, cuBLASLt reads a 16-bit bias whatever the result's type. */
    xrt_type type = xrt_is_fp8(product->a.type) ? XRT_TYPE_BF16 : d->type;
    XRT_TRY(xrt_decode_operand(decoder, proto->bias, XRT_READ, d->rows * xrt_type_size(type), type,
                               "the bias", &slices[XRT_MATMUL_BIAS]));
  }
  if (!epilogues[proto->epilogue].has_aux) return XRT_OK;
  return xrt_decode_operand(decoder, proto->aux, XRT_WRITE, d->size, d->type, "the auxiliary result",
                            &slices[XRT_MATMUL_AUX]);
}

static xrt_status read_scales(xrt_decoder *decoder, const xla_CublasLtMatmulThunkProto *proto,
                              xrt_matmul *self) {
  bool is_swapped = self->product.is_swapped;
  const xrt_bytes scales[XRT_MATMUL_OPERANDS] = {
      [XRT_MATMUL_A_SCALE] = is_swapped ? proto->b_scale : proto->a_scale,
      [XRT_MATMUL_B_SCALE] = is_swapped ? proto->a_scale : proto->b_scale,
      [XRT_MATMUL_C_SCALE] = proto->c_scale,
      [XRT_MATMUL_D_SCALE] = proto->d_scale,
      [XRT_MATMUL_D_AMAX] = proto->d_amax,
  };
  for (size_t i = XRT_MATMUL_A_SCALE; i < XRT_MATMUL_OPERANDS; i++) {
    if (!scales[i].data) continue;
    bool is_amax = i == XRT_MATMUL_D_AMAX;
    XRT_TRY(xrt_decode_operand(decoder, scales[i], is_amax ? XRT_WRITE : XRT_READ, sizeof(float),
                               XRT_TYPE_F32, is_amax ? "the result's maximum" : "a scale", &self->slices[i]));
  }
  return XRT_OK;
}

static xrt_status read_algorithm(xrt_decoder *decoder, const xla_CublasLtMatmulThunkProto *proto,
                                 xrt_matmul *self) {
  self->rank = (uint64_t)XRT_MAX(proto->algorithm_idx, 0);
  self->ranking_workspace = (uint64_t)XRT_MAX(proto->autotune_workspace_size, 0);
  if (!proto->algorithm_proto.has_cublaslt) return XRT_OK;
  xla_BlasLtMatmulAlgorithmProto *algorithm = XRT_NEW(decoder->arena, xla_BlasLtMatmulAlgorithmProto, 1);
  if (!algorithm) return xrt_fail_memory(decoder->error);
  *algorithm = proto->algorithm_proto;
  self->algorithm = algorithm;
  self->requires_algorithm = proto->require_exact_algorithm;
  return XRT_OK;
}

/* canonical_hlo is only the key of XLA's cache of plans. */
static xrt_status decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_CublasLtMatmulThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_CublasLtMatmulThunkProto, &proto));
  const char *lack = lacking(&proto);
  if (lack) return xrt_decode_missing(decoder, "%s, which XLA runs only on ROCm; compile for CUDA", lack);
  XRT_THUNK_DATA(decoder, thunk, xrt_matmul, self);
  self->epilogue = epilogues[proto.epilogue].value;
  XRT_TRY(xrt_product_decode(decoder, &proto.gemm_config, true, &self->product));
  XRT_TRY(read_matrices(decoder, &proto, self));
  XRT_TRY(read_scales(decoder, &proto, self));
  XRT_TRY(read_algorithm(decoder, &proto, self));
  /* XLA's tuner leaves an empty workspace where its algorithm needs none. */
  XRT_TRY(xrt_product_decode_workspace(decoder, thunk, proto.workspace, true, &self->workspace));
  for (size_t i = 0; i < XRT_MATMUL_OPERANDS; i++) {
    if (!self->slices[i].size) continue;
    self->alignments[i] = (uint32_t)XRT_MIN(xrt_decode_alignment_of(decoder, self->slices[i]), MAX_ALIGNMENT);
  }
  xrt_slice aux = self->slices[XRT_MATMUL_AUX];
  if (xrt_product_fills(&self->product, self->slices[XRT_MATMUL_D]) &&
      (!aux.size || xrt_product_fills(&self->product, aux)) &&
      self->slices[XRT_MATMUL_D_AMAX].size <= sizeof(float)) {
    thunk->traits |= XRT_THUNK_PURE;
  }
  return xrt_decode_needs(decoder, "cuBLASLt");
}

static xrt_status load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  const xrt_matmul *self = thunk->data;
  XRT_THUNK_STATE(loader, out_state, xrt_matmul_plan, plan);
  if (self->workspace.is_own) xrt_load_workspace(loader, self->workspace.size);
  XRT_TRY(xrt_matmul_describe_layouts(loader, self, plan));
  return xrt_matmul_choose_algorithm(loader, self, plan);
}

static xrt_status prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                          void **out_state) {
  const xrt_matmul_plan *plan = loaded;
  xrt_matmul_operation *operation;
  XRT_TRY(xrt_matmul_describe_operation(preparer->scope, plan->lt, thunk->data, &operation, preparer->error));
  *out_state = operation;
  return XRT_OK;
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const xrt_matmul *self = thunk->data;
  CUdeviceptr addresses[XRT_MATMUL_OPERANDS + 1];
  for (size_t i = 0; i < XRT_MATMUL_OPERANDS; i++) addresses[i] = xrt_address(run, self->slices[i]);
  addresses[XRT_MATMUL_OPERANDS] = xrt_product_workspace_address(run, &self->workspace);
  return xrt_matmul_launch(self, xrt_loaded(run, thunk), xrt_prepared(run, thunk), addresses, run->stream,
                           run->error);
}

const xrt_thunk_kind xrt_cublas_lt_matmul_thunk = {.name = "cublas_lt_matmul",
                                                   .traits = XRT_THUNK_CAPTURED,
                                                   .decode = decode,
                                                   .load = load,
                                                   .prepare = prepare,
                                                   .enqueue = enqueue};
