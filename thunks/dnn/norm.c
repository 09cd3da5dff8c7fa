/* Layer normalization and its gradient. Like XLA, this ignores the stored algorithm. */
#include "thunks/dnn/graph.h"

typedef struct {
  cudnnBackendAttributeName_t attribute;
  xrt_bytes shape;
  xrt_dnn_operand operand;
  enum { LIKE_X, PER_FEATURE, PER_ROW } extent;
} port;

enum { MAX_PORTS = 8, EPSILON_RANK = 4 };

static bool fits(const xrt_dnn_tensor *tensor, const port *at, const xrt_dnn_tensor *x,
                 const xrt_dnn_tensor *scale) {
  bool is_right = tensor->rank == x->rank && scale->rank == x->rank;
  for (size_t i = 0; is_right && i < x->rank; i++) {
    bool is_normalized = scale->dimensions[i] != 1;
    bool is_whole = at->extent == LIKE_X || (at->extent == PER_FEATURE) == is_normalized;
    is_right = tensor->dimensions[i] == (is_whole ? x->dimensions[i] : 1);
  }
  return is_right;
}

/* The first two ports are the input and the scale. Their indices are their uids. */
static xrt_status add_tensors(xrt_decoder *decoder, xrt_dnn_graph *graph, const port *ports, size_t count,
                              const char *kind, xrt_node *out_nodes) {
  xrt_dnn_tensor tensors[MAX_PORTS] = {0};
  for (size_t i = 0; i < count; i++) {
    XRT_TRY(xrt_dnn_tensor_of(decoder, ports[i].shape, ports[i].operand.what, &tensors[i]));
  }
  for (size_t i = 0; i < count; i++) {
    if (!fits(&tensors[i], &ports[i], &tensors[0], &tensors[1])) {
      return xrt_malformed(decoder, "the dimensions of %s do not suit the input", ports[i].operand.what);
    }
    XRT_TRY(xrt_dnn_add_operand(decoder, graph, &tensors[i], (int64_t)i, ports[i].operand, &out_nodes[i]));
  }
  return xrt_decode_detail(decoder, "layer, %s, %s, %lld rows", kind, xrt_type_name(tensors[0].type),
                           (long long)tensors[0].dimensions[0]);
}

static void link_ports(xrt_graph_spec *spec, const port *ports, const xrt_node *nodes, size_t count) {
  for (size_t i = 0; i < count; i++) xrt_graph_spec_link(spec, ports[i].attribute, nodes[i]);
}

#define PORT(attribute, field, access, what, extent)                             \
  {                                                                              \
    CUDNN_ATTR_OPERATION_NORM_##attribute, proto->norm_descriptor.field##_shape, \
        {proto->field, access, what}, extent                                     \
  }

static xrt_status describe_forward(xrt_decoder *decoder, const xla_NormThunkProto *proto, bool is_training,
                                   xrt_dnn_graph *graph) {
  const port ports[] = {
      PORT(FWD_XDESC, x, XRT_READ, "the input", LIKE_X),
      PORT(FWD_SCALE_DESC, scale, XRT_READ, "the scale", PER_FEATURE),
      PORT(FWD_YDESC, y_or_dx, XRT_WRITE, "the output", LIKE_X),
      PORT(FWD_BIAS_DESC, bias, XRT_READ, "the bias", PER_FEATURE),
      PORT(FWD_MEAN_DESC, expectation, XRT_WRITE, "the mean", PER_ROW),
      PORT(FWD_INV_VARIANCE_DESC, norm_factor, XRT_WRITE, "the inverse deviation", PER_ROW),
  };
  size_t count = is_training ? XRT_COUNT(ports) : XRT_COUNT(ports) - 2;
  xrt_node nodes[MAX_PORTS];
  XRT_TRY(add_tensors(decoder, graph, ports, count, is_training ? "training" : "inference", nodes));
  double *value = XRT_NEW(decoder->arena, double, 1);
  if (!value) return xrt_fail_memory(decoder->error);
  *value = proto->norm_descriptor.backend_config.epsilon;
  xrt_dnn_tensor scalar = xrt_dnn_scalar(XRT_TYPE_F64, EPSILON_RANK);
  xrt_node epsilon = xrt_dnn_add_value(graph, &scalar, (int64_t)count, value);

  xrt_graph_spec *spec = &graph->spec;
  xrt_dnn_add_operation(graph, CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR);
  xrt_graph_spec_set(spec, CUDNN_ATTR_OPERATION_NORM_FWD_MODE, CUDNN_TYPE_NORM_MODE, CUDNN_LAYER_NORM);
  xrt_graph_spec_set(spec, CUDNN_ATTR_OPERATION_NORM_FWD_PHASE, CUDNN_TYPE_NORM_FWD_PHASE,
                     is_training ? CUDNN_NORM_FWD_TRAINING : CUDNN_NORM_FWD_INFERENCE);
  xrt_graph_spec_link(spec, CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC, epsilon);
  link_ports(spec, ports, nodes, count);
  return XRT_OK;
}

/* XLA also binds epsilon here, to a tensor that the operation does not have. */
static xrt_status describe_backward(xrt_decoder *decoder, const xla_NormThunkProto *proto,
                                    xrt_dnn_graph *graph) {
  const port ports[] = {
      PORT(BWD_XDESC, x, XRT_READ, "the input", LIKE_X),
      PORT(BWD_SCALE_DESC, scale, XRT_READ, "the scale", PER_FEATURE),
      PORT(BWD_DXDESC, y_or_dx, XRT_WRITE, "the input's gradient", LIKE_X),
      PORT(BWD_DYDESC, dy, XRT_READ, "the output's gradient", LIKE_X),
      PORT(BWD_MEAN_DESC, expectation, XRT_READ, "the mean", PER_ROW),
      PORT(BWD_INV_VARIANCE_DESC, norm_factor, XRT_READ, "the inverse deviation", PER_ROW),
      PORT(BWD_DSCALE_DESC, dscale, XRT_WRITE, "the scale's gradient", PER_FEATURE),
      PORT(BWD_DBIAS_DESC, dbias, XRT_WRITE, "the bias's gradient", PER_FEATURE),
  };
  xrt_node nodes[MAX_PORTS];
  XRT_TRY(add_tensors(decoder, graph, ports, XRT_COUNT(ports), "gradient", nodes));
  xrt_dnn_add_operation(graph, CUDNN_BACKEND_OPERATION_NORM_BACKWARD_DESCRIPTOR);
  xrt_graph_spec_set(&graph->spec, CUDNN_ATTR_OPERATION_NORM_BWD_MODE, CUDNN_TYPE_NORM_MODE,
                     CUDNN_LAYER_NORM);
  link_ports(&graph->spec, ports, nodes, XRT_COUNT(ports));
  return XRT_OK;
}

static xrt_status decode(xrt_decoder *decoder, xrt_bytes bytes, xrt_thunk *thunk) {
  xla_NormThunkProto proto = {0};
  XRT_TRY(XRT_DECODE(decoder, bytes, xla_NormThunkProto, &proto));
  xla_CudnnNormBackendConfigKind kind = proto.norm_descriptor.backend_config.kind;
  if ((size_t)kind > xla_CudnnNormBackendConfigKind_LAYER_BWD) {
    return xrt_decode_missing(decoder, "a norm of kind %d; use a newer xrt", (int)kind);
  }
  xrt_dnn_graph *graph;
  XRT_TRY(xrt_dnn_begin(decoder, thunk, &graph));
  XRT_TRY(
      kind == xla_CudnnNormBackendConfigKind_LAYER_BWD
          ? describe_backward(decoder, &proto, graph)
          : describe_forward(decoder, &proto, kind == xla_CudnnNormBackendConfigKind_LAYER_FWD_TRAIN, graph));
  return xrt_dnn_finish(decoder, graph, proto.scratch);
}

const xrt_thunk_kind xrt_norm_thunk = {.name = "norm",
                                       .traits = XRT_DNN_TRAITS,
                                       .decode = decode,
                                       .load = xrt_dnn_load,
                                       .prepare = xrt_dnn_prepare,
                                       .enqueue = xrt_dnn_enqueue};
