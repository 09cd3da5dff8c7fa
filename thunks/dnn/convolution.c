/* Convolutions. The graphs and their uids are XLA's, because its choice of an engine assumes them. */
#include "thunks/dnn/convolution.h"

#include <stdio.h>

enum { MAX_KNOBS = 64 };

/* XLA's errata list bars two configurations of this engine, in every version of cuDNN. */
enum { FAULTY_FORWARD_ENGINE = 42 };

xrt_status xrt_convolution_add_buffer(const xrt_convolution *convolution, const xrt_dnn_tensor *tensor,
                                      int64_t uid, xrt_access access, size_t index, const char *what,
                                      xrt_node *out_node) {
  const xla_ConvolutionThunkProto *proto = convolution->proto;
  xrt_pb_list buffers = access == XRT_WRITE ? proto->result_buffers : proto->operand_buffers;
  xrt_dnn_operand operand = {index < buffers.count ? buffers.items[index] : (xrt_bytes){0}, access, what};
  return xrt_dnn_add_operand(convolution->decoder, convolution->graph, tensor, uid, operand, out_node);
}

typedef struct {
  cudnnBackendDescriptorType_t type;
  cudnnBackendAttributeName_t alpha, beta, parameters, x, w, y;
} direction;

#define DIRECTION(type, name, x, w, y)                                                                      \
  {                                                                                                         \
    CUDNN_BACKEND_OPERATION_CONVOLUTION_##type##_DESCRIPTOR,                                                \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_BETA,    \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_##x, \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_##w, CUDNN_ATTR_OPERATION_CONVOLUTION_##name##_##y        \
  }

static const direction *direction_of(xla_ConvolutionKind kind) {
  static const direction forward = DIRECTION(FORWARD, FORWARD, X, W, Y);
  static const direction to_filter = DIRECTION(BACKWARD_FILTER, BWD_FILTER, X, DW, DY);
  static const direction to_data = DIRECTION(BACKWARD_DATA, BWD_DATA, DX, W, DY);
  if (kind == xla_ConvolutionKind_BACKWARD_FILTER) return &to_filter;
  return kind == xla_ConvolutionKind_BACKWARD_DATA ? &to_data : &forward;
}

void xrt_convolution_add_operation(const xrt_convolution *convolution, xrt_node x, xrt_node w, xrt_node y) {
  xrt_graph_spec *spec = &convolution->graph->spec;
  size_t count = convolution->spatial_count;
  xrt_node parameters = xrt_graph_spec_node(spec, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  xrt_graph_spec_set(spec, CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
                     xrt_dnn_data_type(convolution->compute_type));
  xrt_graph_spec_set(spec, CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
                     convolution->is_reversed ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION);
  xrt_graph_spec_set(spec, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, (int64_t)count);
  xrt_graph_spec_list(spec, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, convolution->padding,
                      count);
  xrt_graph_spec_list(spec, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, convolution->padding,
                      count);
  xrt_graph_spec_list(spec, CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, convolution->dilations,
                      count);
  xrt_graph_spec_list(spec, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, convolution->strides,
                      count);

  const direction *names = direction_of(convolution->proto->conv_descriptor.kind);
  xrt_dnn_add_operation(convolution->graph, names->type);
  xrt_graph_spec_link(spec, names->x, x);
  xrt_graph_spec_link(spec, names->w, w);
  xrt_graph_spec_link(spec, names->y, y);
  xrt_graph_spec_link(spec, names->parameters, parameters);
  xrt_graph_spec_real(spec, names->alpha, xrt_convolution_real_type(convolution), 1);
  xrt_graph_spec_real(spec, names->beta, xrt_convolution_real_type(convolution), 0);
}

static xrt_status describe_plain(const xrt_convolution *self) {
  xla_ConvolutionKind kind = self->proto->conv_descriptor.kind;
  bool makes_x = kind == xla_ConvolutionKind_BACKWARD_DATA,
       makes_w = kind == xla_ConvolutionKind_BACKWARD_FILTER;
  xrt_node x, w, y;
  XRT_TRY(
      xrt_convolution_add_buffer(self, &self->x, 'x', makes_x ? XRT_WRITE : XRT_READ, 0, "the input", &x));
  XRT_TRY(xrt_convolution_add_buffer(self, &self->w, 'w', makes_w ? XRT_WRITE : XRT_READ, makes_w ? 0 : 1,
                                     "the filter", &w));
  XRT_TRY(xrt_convolution_add_buffer(self, &self->y, 'y', makes_x || makes_w ? XRT_READ : XRT_WRITE,
                                     makes_w ? 1 : 0, "the output", &y));
  xrt_convolution_add_operation(self, x, w, y);
  return XRT_OK;
}

/* math_type and is_cudnn_frontend date from cuDNN's older API. The plan, not XLA, sizes the workspace. */
static xrt_status read_engine(xrt_decoder *decoder, const xla_CudnnConvBackendConfig *config,
                              xrt_dnn_graph *graph) {
  xrt_pb_list stored = config->algorithm.tuning_knobs;
  if (stored.count > MAX_KNOBS) return xrt_malformed(decoder, "the engine has %zu knobs", stored.count);
  xla_TuningKnobsEntry *knobs = XRT_NEW(decoder->arena, xla_TuningKnobsEntry, stored.count);
  if (!knobs) return xrt_fail_memory(decoder->error);
  for (size_t i = 0; i < stored.count; i++) {
    XRT_TRY(XRT_DECODE(decoder, stored.items[i], xla_TuningKnobsEntry, &knobs[i]));
  }
  graph->engine = config->algorithm.algo_id;
  graph->knobs = knobs;
  graph->knob_count = stored.count;
  return XRT_OK;
}

typedef struct {
  char text[80];
} tensor_text;

static tensor_text print(const xrt_dnn_tensor *tensor) {
  tensor_text out;
  int length = snprintf(out.text, sizeof out.text, "%s", xrt_type_name(tensor->type));
  for (size_t i = 0; i < tensor->rank; i++) {
    length += snprintf(out.text + length, sizeof out.text - length, "%c%d%s", i ? ',' : '[',
                       (int)tensor->dimensions[i], i + 1 == tensor->rank ? "]" : "");
  }
  return out;
}

static xrt_status decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  static const struct {
    const char *name;
    xrt_status (*describe)(const xrt_convolution *convolution);
  } kinds[] = {
      [xla_ConvolutionKind_FORWARD] = {"forward", describe_plain},
      [xla_ConvolutionKind_BACKWARD_FILTER] = {"filter gradient", describe_plain},
      [xla_ConvolutionKind_BACKWARD_DATA] = {"input gradient", describe_plain},
      [xla_ConvolutionKind_FORWARD_BIAS_ACTIVATION] = {"with bias", xrt_convolution_describe_activation},
      [xla_ConvolutionKind_FORWARD_GRAPH] = {"fused", xrt_convolution_describe_chain},
  };
  xla_ConvolutionThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_ConvolutionThunkProto, &proto));
  const xla_CudnnConvBackendConfig *config = &proto.conv_descriptor.backend_config;
  size_t kind = proto.conv_descriptor.kind;
  if (kind >= XRT_COUNT(kinds) || !kinds[kind].name) {
    return xrt_decode_missing(decoder, "a convolution of kind %d; use a newer xrt", (int)kind);
  }
  if (kind != xla_ConvolutionKind_FORWARD_BIAS_ACTIVATION && config->conv_result_scale != 1) {
    return xrt_malformed(decoder, "only a convolution with a bias can scale its result");
  }
  xrt_convolution self = {.decoder = decoder, .proto = &proto};
  XRT_TRY(xrt_dnn_begin(decoder, thunk, &self.graph));
  XRT_TRY(xrt_convolution_read_geometry(&self));
  XRT_TRY(read_engine(decoder, config, self.graph));
  if (kind == xla_ConvolutionKind_FORWARD) self.graph->faulty_engine = FAULTY_FORWARD_ENGINE;
  XRT_TRY(kinds[kind].describe(&self));
  /* Tensor cores round f32 to TF32. XLA applies the precision when it picks an engine, and does not store it.
   */
  bool allows_tensor_cores = true;
  if (self.x.type == XRT_TYPE_F32) XRT_TRY(xrt_decode_allows_tf32(decoder, thunk, &allows_tensor_cores));
  self.graph->forbids_tensor_cores = !allows_tensor_cores;
  XRT_TRY(xrt_decode_detail(decoder, "%s, %s * %s -> %s", kinds[kind].name, print(&self.x).text,
                            print(&self.w).text, print(&self.y).text));
  return xrt_dnn_finish(decoder, self.graph, proto.scratch_buffer);
}

const xrt_thunk_kind xrt_convolution_thunk = {.name = "convolution",
                                              .traits = XRT_DNN_TRAITS,
                                              .decode = decode,
                                              .load = xrt_dnn_load,
                                              .prepare = xrt_dnn_prepare,
                                              .enqueue = xrt_dnn_enqueue};
