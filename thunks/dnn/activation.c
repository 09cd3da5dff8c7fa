/* y = activation(conv_result_scale * (x * w) + side_input_scale * z + bias) */
#include <float.h>

#include "thunks/dnn/convolution.h"

enum { BIAS_OPERAND = 2, SIDE_OPERAND = 3 };

static xrt_type math_type_of(const xrt_convolution *self) {
  return self->compute_type == XRT_TYPE_F64 ? XRT_TYPE_F64 : XRT_TYPE_F32;
}

void xrt_convolution_add_pointwise(const xrt_convolution *convolution, xrt_pointwise operation) {
  xrt_graph_spec *spec = &convolution->graph->spec;
  xrt_type math_type = math_type_of(convolution);
  xrt_node parameters = xrt_graph_spec_node(spec, CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  xrt_graph_spec_set(spec, CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, operation.mode);
  xrt_graph_spec_set(spec, CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE,
                     xrt_dnn_data_type(math_type));
  if (operation.mode == CUDNN_POINTWISE_RELU_FWD) {
    double largest = math_type == XRT_TYPE_F64 ? DBL_MAX : FLT_MAX;
    xrt_graph_spec_real(spec, CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP, CUDNN_TYPE_DOUBLE, 0);
    xrt_graph_spec_real(spec, CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, CUDNN_TYPE_DOUBLE,
                        operation.ceiling != 0 ? operation.ceiling : largest);
    xrt_graph_spec_real(spec, CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, CUDNN_TYPE_DOUBLE, operation.slope);
  } else if (operation.mode == CUDNN_POINTWISE_ELU_FWD) {
    xrt_graph_spec_real(spec, CUDNN_ATTR_POINTWISE_ELU_ALPHA, CUDNN_TYPE_DOUBLE, 1);
  }
  cudnnBackendAttributeType_t real_type = xrt_convolution_real_type(convolution);
  xrt_dnn_add_operation(convolution->graph, CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  xrt_graph_spec_link(spec, CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, parameters);
  xrt_graph_spec_link(spec, CUDNN_ATTR_OPERATION_POINTWISE_XDESC, operation.x);
  if (operation.b != XRT_NO_NODE)
    xrt_graph_spec_link(spec, CUDNN_ATTR_OPERATION_POINTWISE_BDESC, operation.b);
  xrt_graph_spec_link(spec, CUDNN_ATTR_OPERATION_POINTWISE_YDESC, operation.y);
  xrt_graph_spec_real(spec, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, real_type, operation.scales[0]);
  xrt_graph_spec_real(spec, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, real_type, operation.scales[1]);
}

static bool find_activation(const xla_CudnnConvBackendConfig *config, xrt_pointwise *out_operation) {
  xla_ActivationMode mode = config->activation_mode;
  *out_operation = (xrt_pointwise){
      .mode = mode == xla_ActivationMode_kElu ? CUDNN_POINTWISE_ELU_FWD : CUDNN_POINTWISE_RELU_FWD,
      .b = XRT_NO_NODE,
      .scales = {1, 1},
      .ceiling = mode == xla_ActivationMode_kRelu6 ? 6 : 0,
      .slope = mode == xla_ActivationMode_kLeakyRelu ? config->leakyrelu_alpha : 0,
  };
  return mode == xla_ActivationMode_kRelu || mode == xla_ActivationMode_kRelu6 ||
         mode == xla_ActivationMode_kElu || mode == xla_ActivationMode_kLeakyRelu;
}

/* cuDNN wants the bias in the output's layout and vectors, and reordered if the filter is. */
static xrt_dnn_tensor bias_of(const xrt_convolution *self) {
  xrt_dnn_tensor bias =
      xrt_dnn_scalar(self->x.type == XRT_TYPE_S8 ? XRT_TYPE_F32 : self->x.type, self->y.rank);
  int64_t channels = self->y.dimensions[1];
  bias.dimensions[1] = bias.strides[0] = channels;
  for (size_t i = 2; i < bias.rank && self->has_channels_last; i++) bias.strides[i] = channels;
  bias.vector = self->y.vector;
  bias.is_reordered = self->w.is_reordered;
  return bias;
}

static xrt_node add_virtual(const xrt_convolution *self, xrt_type type, int64_t uid) {
  xrt_dnn_tensor tensor = self->y;
  tensor.type = type;
  return xrt_dnn_add_virtual(self->graph, &tensor, uid);
}

static xrt_status add_side_input(const xrt_convolution *self, xrt_node *out_node) {
  if (self->proto->operand_buffers.count > SIDE_OPERAND ||
      self->proto->conv_descriptor.backend_config.side_input_scale != 0) {
    return xrt_convolution_add_buffer(self, &self->y, 'z', XRT_READ, SIDE_OPERAND, "the side input",
                                      out_node);
  }
  /* cuDNN needs an address even where a scale of 0 keeps it from reading. */
  return xrt_convolution_add_buffer(self, &self->y, 'z', XRT_WRITE, 0, "the output", out_node);
}

xrt_status xrt_convolution_describe_activation(const xrt_convolution *convolution) {
  const xrt_convolution *self = convolution;
  const xla_CudnnConvBackendConfig *config = &self->proto->conv_descriptor.backend_config;
  xrt_pointwise activation;
  bool has_activation = find_activation(config, &activation);
  if (!has_activation && config->activation_mode != xla_ActivationMode_kNone) {
    return xrt_fail(self->decoder->error, XRT_UNSUPPORTED,
                    "cuDNN cannot fuse activation %d into a convolution", (int)config->activation_mode);
  }
  /* cuDNN's precompiled ReLU engines match only a graph with the side input, and its others only one without.
   */
  bool has_side_input = config->activation_mode == xla_ActivationMode_kRelu ||
                        config->conv_result_scale != 1 || config->side_input_scale != 0;
  xrt_dnn_tensor bias_tensor = bias_of(self);
  xrt_node x, w, z = XRT_NO_NODE, bias, y;
  XRT_TRY(xrt_convolution_add_buffer(self, &self->x, 'x', XRT_READ, 0, "the input", &x));
  XRT_TRY(xrt_convolution_add_buffer(self, &self->w, 'w', XRT_READ, 1, "the filter", &w));
  if (has_side_input) XRT_TRY(add_side_input(self, &z));
  XRT_TRY(xrt_convolution_add_buffer(self, &bias_tensor, 'b', XRT_READ, BIAS_OPERAND, "the bias", &bias));
  XRT_TRY(xrt_convolution_add_buffer(self, &self->y, 'y', XRT_WRITE, 0, "the output", &y));
  /* Those engines also match only if the side input and the output declare the same alignment. */
  self->graph->equally_aligned[0] = has_side_input ? z : y;
  self->graph->equally_aligned[1] = y;

  xrt_node value = add_virtual(self, self->compute_type, 'C');
  xrt_convolution_add_operation(self, x, w, value);
  if (has_side_input) {
    xrt_node sum = add_virtual(self, math_type_of(self), 'A');
    xrt_convolution_add_pointwise(
        self, (xrt_pointwise){.mode = CUDNN_POINTWISE_ADD,
                              .x = value,
                              .b = z,
                              .y = sum,
                              .scales = {config->conv_result_scale, config->side_input_scale}});
    value = sum;
  }
  activation.x = has_activation ? add_virtual(self, math_type_of(self), 'B') : y;
  activation.y = y;
  xrt_convolution_add_pointwise(
      self, (xrt_pointwise){
                .mode = CUDNN_POINTWISE_ADD, .x = value, .b = bias, .y = activation.x, .scales = {1, 1}});
  if (has_activation) xrt_convolution_add_pointwise(self, activation);
  return XRT_OK;
}
