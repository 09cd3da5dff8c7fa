/* What every kind of convolution has in common: it is described as the forward one, y = x * w. */
#pragma once

#include "thunks/dnn/graph.h"

enum { XRT_MAX_SPATIAL = 3 };

typedef struct {
  xrt_decoder *decoder;
  xrt_dnn_graph *graph;
  const xla_ConvolutionThunkProto *proto;

  /* Batch, channels, then space; for the filter, output and input channels. */
  xrt_dnn_tensor x, w, y;
  bool has_channels_last; /* Whether y is laid out that way. */
  size_t spatial_count;
  int64_t strides[XRT_MAX_SPATIAL], padding[XRT_MAX_SPATIAL], dilations[XRT_MAX_SPATIAL];
  bool is_reversed;
  xrt_type compute_type;
} xrt_convolution;

/* Fills in all but the first three members. */
xrt_status xrt_convolution_read_geometry(xrt_convolution *convolution);

/* Adds the thunk's operand, or with XRT_WRITE its result, at an index that it may not have. */
xrt_status xrt_convolution_add_buffer(const xrt_convolution *convolution, const xrt_dnn_tensor *tensor,
                                      int64_t uid, xrt_access access, size_t index, const char *what,
                                      xrt_node *out_node);

void xrt_convolution_add_operation(const xrt_convolution *convolution, xrt_node x, xrt_node w, xrt_node y);

static inline cudnnBackendAttributeType_t xrt_convolution_real_type(const xrt_convolution *convolution) {
  return convolution->compute_type == XRT_TYPE_F64 ? CUDNN_TYPE_DOUBLE : CUDNN_TYPE_FLOAT;
}

enum { XRT_NO_NODE = -1 };

/* y = mode(scales[0] * x, scales[1] * b). */
typedef struct {
  cudnnPointwiseMode_t mode;
  xrt_node x, b, y; /* b may be XRT_NO_NODE. */
  double scales[2];
  double ceiling, slope; /* For ReLU: 0 for no ceiling, and the slope below zero. */
} xrt_pointwise;

void xrt_convolution_add_pointwise(const xrt_convolution *convolution, xrt_pointwise operation);

/* The forward kinds that go on to pointwise operations. */
xrt_status xrt_convolution_describe_activation(const xrt_convolution *convolution);
xrt_status xrt_convolution_describe_chain(const xrt_convolution *convolution);
