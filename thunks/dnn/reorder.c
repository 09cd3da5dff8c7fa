/* Puts an int8 filter, and its bias, into the order that cuDNN's tensor-core engines read. */
#include <limits.h>

#include "proto/dnn.pb.h"
#include "runtime/thunk/loader.h"
#include "runtime/thunk/run.h"
#include "thunks/blas/operand.h"
#include "thunks/dnn/cudnn.h"

enum { VECTOR = 32, RANK = 4 };

typedef struct {
  xrt_slice filter_input, filter_output, bias_input, bias_output;
  int dimensions[RANK]; /* Output channels, input channels, height, width. */
} reorder;

static xrt_status decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_ConvolutionReorderThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_ConvolutionReorderThunkProto, &proto));
  XRT_THUNK_DATA(decoder, thunk, reorder, self);
  xrt_shape shape;
  XRT_TRY(xrt_decode_shaped_operand(decoder, proto.filter_output, XRT_WRITE, "the reordered filter",
                                    &self->filter_output, &shape));
  if (shape.type != XRT_TYPE_S8 || shape.rank != RANK + 1 || shape.dimensions[RANK] != VECTOR ||
      shape.element_count < 1 || shape.element_count > INT_MAX) {
    return xrt_malformed(decoder, "the reordered filter is not an s8[O,I/32,H,W,32] of under 2 GiB");
  }
  for (size_t i = 0; i < RANK; i++) self->dimensions[i] = (int)shape.dimensions[i] * (i == 1 ? VECTOR : 1);
  XRT_TRY(xrt_decode_operand(decoder, proto.filter_input, XRT_READ, shape.size, XRT_TYPE_S8, "the filter",
                             &self->filter_input));
  if (proto.has_biases) {
    uint64_t size = sizeof(float) * self->dimensions[0];
    XRT_TRY(xrt_decode_operand(decoder, proto.biases.bias_input, XRT_READ, size, XRT_TYPE_F32, "the bias",
                               &self->bias_input));
    XRT_TRY(xrt_decode_operand(decoder, proto.biases.bias_output, XRT_WRITE, size, XRT_TYPE_F32,
                               "the reordered bias", &self->bias_output));
  }
  return xrt_decode_needs(decoder, "cuDNN");
}

typedef struct {
  const xrt_cudnn *cudnn;
  cudnnFilterDescriptor_t descriptor;
} filter;

static void destroy_filter(xrt_scope *scope, void *object) {
  const filter *described = object;
  (void)described->cudnn->functions->cudnnDestroyFilterDescriptor(described->descriptor);
}

static xrt_status load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  const reorder *self = thunk->data;
  XRT_THUNK_STATE(loader, out_state, filter, described);
  XRT_TRY(xrt_cudnn_open(loader->scope, &described->cudnn, loader->error));
  const xrt_cudnn_functions *has = described->cudnn->functions;
  if (!has->cudnnReorderFilterAndBias || !has->cudnnCreateFilterDescriptor ||
      !has->cudnnSetFilterNdDescriptor || !has->cudnnDestroyFilterDescriptor) {
    return xrt_fail(loader->error, XRT_UNAVAILABLE,
                    "this cuDNN cannot reorder filters; install all of cuDNN 9");
  }
  XRT_TRY(XRT_CUDNN(described->cudnn, loader->error, cudnnCreateFilterDescriptor, &described->descriptor));
  XRT_TRY(xrt_scope_defer(loader->scope, destroy_filter, described, loader->error));
  return XRT_CUDNN(described->cudnn, loader->error, cudnnSetFilterNdDescriptor, described->descriptor,
                   CUDNN_DATA_INT8x32, CUDNN_TENSOR_NCHW_VECT_C, RANK, self->dimensions);
}

static xrt_status prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                          void **out_state) {
  const xrt_cudnn *cudnn;
  xrt_status status = xrt_cudnn_open(preparer->scope, &cudnn, preparer->error);
  *out_state = (void *)cudnn;
  return status;
}

static xrt_status enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const reorder *self = thunk->data;
  const filter *described = xrt_loaded(run, thunk);
  const xrt_cudnn *cudnn = xrt_prepared(run, thunk);
  XRT_TRY(XRT_CUDNN(cudnn, run->error, cudnnSetStream, cudnn->handle, run->stream));
  return XRT_CUDNN(cudnn, run->error, cudnnReorderFilterAndBias, cudnn->handle, described->descriptor,
                   CUDNN_DEFAULT_REORDER, xrt_pointer(xrt_address(run, self->filter_input)),
                   xrt_pointer(xrt_address(run, self->filter_output)), self->bias_input.size != 0,
                   xrt_pointer(xrt_address(run, self->bias_input)),
                   xrt_pointer(xrt_address(run, self->bias_output)));
}

const xrt_thunk_kind xrt_convolution_reorder_thunk = {.name = "convolution_reorder",
                                                      .traits = XRT_THUNK_CAPTURED | XRT_THUNK_PURE,
                                                      .decode = decode,
                                                      .load = load,
                                                      .prepare = prepare,
                                                      .enqueue = enqueue};
