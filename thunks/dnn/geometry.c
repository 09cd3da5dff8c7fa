/* Turns XLA's shapes, dimension numbers and window into cuDNN's tensors and parameters. */
#include <limits.h>

#include "thunks/dnn/convolution.h"

typedef struct {
  const char *what;
  xrt_bytes shape;
  int64_t outer, channel;
  xrt_pb_numbers spatial;
} arrangement;

/* A dimension that the numbers leave out holds a vector of 4 or 32 channels. */
static xrt_status read_vector(xrt_decoder *decoder, const xrt_dnn_tensor *stored, unsigned named,
                              const char *what, xrt_dnn_tensor *tensor) {
  int left_out = __builtin_ctz(~named);
  tensor->vector = stored->dimensions[left_out];
  if (stored->type != XRT_TYPE_S8 || (tensor->vector != 4 && tensor->vector != 32) ||
      stored->strides[left_out] != 1) {
    return xrt_malformed(decoder, "%s has an extra dimension that is not an innermost 4 or 32 of s8", what);
  }
  for (size_t i = 0; i < tensor->rank; i++)
    tensor->strides[i] = XRT_MAX(tensor->strides[i] / tensor->vector, 1);
  return XRT_OK;
}

static xrt_status arrange(xrt_decoder *decoder, arrangement order, size_t spatial_count,
                          xrt_dnn_tensor *tensor) {
  xrt_dnn_tensor stored;
  XRT_TRY(xrt_dnn_tensor_of(decoder, order.shape, order.what, &stored));
  *tensor = (xrt_dnn_tensor){.type = stored.type, .rank = 2 + spatial_count};
  if (order.spatial.count != spatial_count || stored.rank < tensor->rank || stored.rank > tensor->rank + 1) {
    return xrt_malformed(decoder, "%s does not have the window's dimensions", order.what);
  }
  unsigned named = 0;
  for (size_t i = 0; i < tensor->rank; i++) {
    uint64_t dimension = (uint64_t)(i == 0   ? order.outer
                                    : i == 1 ? order.channel
                                             : order.spatial.values[i - 2]);
    if (dimension >= stored.rank || named >> dimension & 1) {
      return xrt_malformed(decoder, "the dimension numbers of %s repeat or are out of range", order.what);
    }
    named |= 1U << dimension;
    tensor->dimensions[i] = stored.dimensions[dimension];
    tensor->strides[i] = stored.strides[dimension];
  }
  if (stored.rank > tensor->rank) XRT_TRY(read_vector(decoder, &stored, named, order.what, tensor));
  /* cuDNN needs two spatial dimensions. */
  for (; tensor->rank < 4; tensor->rank++) {
    tensor->dimensions[tensor->rank] = 1;
    tensor->strides[tensor->rank] = tensor->strides[tensor->rank - 1];
  }
  return XRT_OK;
}

static xrt_status read_tensors(xrt_convolution *self) {
  const xla_GpuConvDescriptorProto *about = &self->proto->conv_descriptor;
  const xla_ConvolutionDimensionNumbers *numbers = &about->dnums;
  arrangement x = {.what = "the input",
                   .shape = about->operand0_shape,
                   .outer = numbers->input_batch_dimension,
                   .channel = numbers->input_feature_dimension,
                   .spatial = numbers->input_spatial_dimensions};
  arrangement w = {.what = "the filter",
                   .shape = about->operand1_shape,
                   .outer = numbers->kernel_output_feature_dimension,
                   .channel = numbers->kernel_input_feature_dimension,
                   .spatial = numbers->kernel_spatial_dimensions};
  arrangement y = {.what = "the output",
                   .shape = about->result_shape,
                   .outer = numbers->output_batch_dimension,
                   .channel = numbers->output_feature_dimension,
                   .spatial = numbers->output_spatial_dimensions};
  if (about->kind == xla_ConvolutionKind_BACKWARD_DATA) {
    x.shape = about->result_shape;
    y.shape = about->operand0_shape;
  } else if (about->kind == xla_ConvolutionKind_BACKWARD_FILTER) {
    w.shape = about->result_shape;
    y.shape = about->operand1_shape;
  }
  size_t count = about->window.dimensions.count;
  XRT_TRY(arrange(self->decoder, x, count, &self->x));
  XRT_TRY(arrange(self->decoder, w, count, &self->w));
  XRT_TRY(arrange(self->decoder, y, count, &self->y));
  self->has_channels_last = self->y.strides[1] == 1 && self->y.strides[self->y.rank - 1] > 1;
  self->w.is_reordered = about->backend_config.reordered_int8_nchw_vect;
  if (self->w.is_reordered && self->w.vector != 32) {
    return xrt_malformed(self->decoder, "only a filter in vectors of 32 can be reordered");
  }
  return XRT_OK;
}

static bool is_within(int64_t value, int64_t least) {
  return value >= least && value <= INT_MAX;
}

static xrt_status read_window(xrt_convolution *self, xrt_pb_list dimensions) {
  self->spatial_count = self->x.rank - 2;
  for (size_t i = 0; i < self->spatial_count; i++) {
    xla_WindowDimension window = {.stride = 1, .window_dilation = 1, .window_reversal = self->is_reversed};
    if (i < dimensions.count) {
      window = (xla_WindowDimension){0};
      XRT_TRY(XRT_DECODE(self->decoder, dimensions.items[i], xla_WindowDimension, &window));
    }
    if (i == 0) self->is_reversed = window.window_reversal;
    if (!is_within(window.stride, 1) || !is_within(window.window_dilation, 1) ||
        !is_within(window.padding_low, 0) || window.padding_high != window.padding_low ||
        window.base_dilation > 1 || window.window_reversal != self->is_reversed) {
      return xrt_malformed(self->decoder,
                           "cuDNN needs a window with positive steps, equal padding on both sides, no base "
                           "dilation, and all or none of its dimensions reversed");
    }
    self->strides[i] = window.stride;
    self->padding[i] = window.padding_low;
    self->dilations[i] = window.window_dilation;
  }
  return XRT_OK;
}

static int64_t channels_of(const xrt_dnn_tensor *tensor) {
  return tensor->dimensions[1] * XRT_MAX(tensor->vector, 1);
}

/* cuDNN works out the groups from the channels, so feature_group_count is not passed. */
static bool dimensions_agree(const xrt_convolution *self) {
  for (size_t i = 0; i < self->spatial_count; i++) {
    int64_t reach = (self->w.dimensions[2 + i] - 1) * self->dilations[i] + 1;
    int64_t slack = self->x.dimensions[2 + i] + 2 * self->padding[i] - reach;
    if (slack < 0 || self->y.dimensions[2 + i] != slack / self->strides[i] + 1) return false;
  }
  int64_t inputs = channels_of(&self->x), outputs = channels_of(&self->y), per_group = channels_of(&self->w);
  return self->x.dimensions[0] == self->y.dimensions[0] && self->w.dimensions[0] == outputs &&
         inputs % per_group == 0 && outputs % (inputs / per_group) == 0;
}

xrt_status xrt_convolution_read_geometry(xrt_convolution *convolution) {
  xrt_pb_list window = convolution->proto->conv_descriptor.window.dimensions;
  if (window.count > XRT_MAX_SPATIAL) {
    return xrt_malformed(convolution->decoder, "the window has %zu dimensions; cuDNN takes 3", window.count);
  }
  XRT_TRY(read_tensors(convolution));
  XRT_TRY(read_window(convolution, window));
  if (!dimensions_agree(convolution)) {
    return xrt_malformed(convolution->decoder, "the input, filter, window and output do not agree");
  }
  xrt_type type = convolution->x.type;
  convolution->compute_type = type == XRT_TYPE_F64 ? type : type == XRT_TYPE_S8 ? XRT_TYPE_S32 : XRT_TYPE_F32;
  return XRT_OK;
}
