/* An FP8 convolution with the operations after it, which XLA writes as "ID:[TYPE]NAME(ID,...);" for each.
 * A binary operation that names one operand takes the other from the thunk's next; one whose result nothing
 * uses writes the thunk's next result. */
#include <ctype.h>

#include "thunks/dnn/convolution.h"

typedef enum { CONVOLUTION, UNARY, WITH_TENSOR, WITH_SCALAR, MAXIMUM } form;

typedef struct {
  const char *name;
  form form;
  cudnnPointwiseMode_t mode;
} operation;

static const operation operations[] = {
    {"conv", CONVOLUTION},
    {"relu", UNARY, CUDNN_POINTWISE_RELU_FWD},
    {"elu", UNARY, CUDNN_POINTWISE_ELU_FWD},
    {"add", WITH_TENSOR, CUDNN_POINTWISE_ADD},
    {"min", WITH_TENSOR, CUDNN_POINTWISE_MIN},
    {"max", WITH_TENSOR, CUDNN_POINTWISE_MAX},
    {"scale", WITH_SCALAR, CUDNN_POINTWISE_MUL},
    {"invscale", WITH_SCALAR, CUDNN_POINTWISE_DIV},
    {"amax", MAXIMUM},
};

typedef struct step {
  xrt_bytes id;
  xrt_type type;
  const operation *operation;
  const struct step *inputs[2];
  size_t input_count;
  bool is_used;
  xrt_node result;
} step;

typedef struct {
  const xrt_convolution *convolution;
  step steps[XRT_DNN_MAX_OPERATIONS];
  size_t step_count;
  size_t operand_count, result_count; /* How many of the thunk's buffers the steps have used. */
  int64_t uid;
} chain;

static xrt_bytes take_word(xrt_bytes *text) {
  xrt_bytes word = {text->data, 0};
  while (word.size < text->size && (isalnum(text->data[word.size]) || text->data[word.size] == '-'))
    word.size++;
  *text = (xrt_bytes){text->data + word.size, text->size - word.size};
  return word;
}

static bool take(xrt_bytes *text, char expected) {
  if (!text->size || text->data[0] != (uint8_t)expected) return false;
  *text = (xrt_bytes){text->data + 1, text->size - 1};
  return true;
}

static bool parse_inputs(chain *self, xrt_bytes *text, step *parsed) {
  if (take(text, ')')) return true;
  do {
    xrt_bytes id = take_word(text);
    size_t i = 0;
    while (i < self->step_count && !xrt_bytes_equal(self->steps[i].id, id)) i++;
    if (i == self->step_count || parsed->input_count == XRT_COUNT(parsed->inputs)) return false;
    self->steps[i].is_used = true;
    parsed->inputs[parsed->input_count++] = &self->steps[i];
  } while (take(text, ','));
  return take(text, ')');
}

static bool parse_step(chain *self, xrt_bytes *text, step *parsed) {
  static const xrt_type types[] = {XRT_TYPE_F8E4M3FN, XRT_TYPE_F8E5M2, XRT_TYPE_BF16, XRT_TYPE_F16,
                                   XRT_TYPE_F32};
  parsed->id = take_word(text);
  if (!take(text, ':') || !take(text, '[')) return false;
  xrt_bytes type = take_word(text);
  for (size_t i = 0; i < XRT_COUNT(types); i++) {
    if (xrt_bytes_are(type, xrt_type_name(types[i]))) parsed->type = types[i];
  }
  if (!parsed->type || !take(text, ']')) return false;
  xrt_bytes name = take_word(text);
  for (size_t i = 0; i < XRT_COUNT(operations); i++) {
    if (xrt_bytes_are(name, operations[i].name)) parsed->operation = &operations[i];
  }
  if (!parsed->operation || !take(text, '(') || !parse_inputs(self, text, parsed) || !take(text, ';'))
    return false;
  form kind = parsed->operation->form;
  if (kind == CONVOLUTION) return self->step_count == 0;
  return parsed->input_count == 1 ||
         (parsed->input_count == 2 && (kind == WITH_TENSOR || kind == WITH_SCALAR));
}

static xrt_status parse(chain *self, xrt_bytes text) {
  xrt_decoder *decoder = self->convolution->decoder;
  do {
    if (self->step_count == XRT_DNN_MAX_OPERATIONS) {
      return xrt_malformed(decoder, "its graph has more than %d operations", XRT_DNN_MAX_OPERATIONS);
    }
    xrt_bytes rest = text;
    if (!rest.size || !parse_step(self, &text, &self->steps[self->step_count])) {
      return xrt_malformed(decoder, "its graph is damaged, or unknown to this xrt, at \"%.*s\"",
                           XRT_BYTES_ARGS(rest));
    }
    self->step_count++;
  } while (text.size);
  return XRT_OK;
}

static xrt_dnn_tensor tensor_like(const chain *self, xrt_type type, bool is_scalar) {
  xrt_dnn_tensor tensor = is_scalar ? xrt_dnn_scalar(type, self->convolution->y.rank) : self->convolution->y;
  tensor.type = type;
  return tensor;
}

static xrt_status add_operand(chain *self, const xrt_dnn_tensor *tensor, const char *what,
                              xrt_node *out_node) {
  return xrt_convolution_add_buffer(self->convolution, tensor, ++self->uid, XRT_READ, self->operand_count++,
                                    what, out_node);
}

static xrt_status add_result(chain *self, step *current) {
  bool is_scalar = current->operation->form == MAXIMUM;
  xrt_dnn_tensor tensor = tensor_like(self, current->type, is_scalar);
  if (current->is_used && !is_scalar) {
    current->result = xrt_dnn_add_virtual(self->convolution->graph, &tensor, ++self->uid);
    return XRT_OK;
  }
  return xrt_convolution_add_buffer(self->convolution, &tensor, ++self->uid, XRT_WRITE, self->result_count++,
                                    "a result of its graph", &current->result);
}

static void add_maximum(xrt_dnn_graph *graph, const step *current) {
  xrt_graph_spec *spec = &graph->spec;
  xrt_node parameters = xrt_graph_spec_node(spec, CUDNN_BACKEND_REDUCTION_DESCRIPTOR);
  xrt_graph_spec_set(spec, CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
  xrt_graph_spec_set(spec, CUDNN_ATTR_REDUCTION_OPERATOR, CUDNN_TYPE_REDUCTION_OPERATOR_TYPE,
                     CUDNN_REDUCE_TENSOR_AMAX);
  xrt_dnn_add_operation(graph, CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR);
  xrt_graph_spec_link(spec, CUDNN_ATTR_OPERATION_REDUCTION_DESC, parameters);
  xrt_graph_spec_link(spec, CUDNN_ATTR_OPERATION_REDUCTION_XDESC, current->inputs[0]->result);
  xrt_graph_spec_link(spec, CUDNN_ATTR_OPERATION_REDUCTION_YDESC, current->result);
}

static xrt_status add_step(chain *self, step *current) {
  form kind = current->operation->form;
  xrt_node other = current->input_count == 2 ? current->inputs[1]->result : XRT_NO_NODE;
  if (other == XRT_NO_NODE && (kind == WITH_TENSOR || kind == WITH_SCALAR)) {
    xrt_dnn_tensor tensor = tensor_like(self, current->inputs[0]->type, kind == WITH_SCALAR);
    XRT_TRY(add_operand(self, &tensor, "an operand of its graph", &other));
  }
  XRT_TRY(add_result(self, current));
  if (kind == MAXIMUM) {
    add_maximum(self->convolution->graph, current);
  } else {
    xrt_convolution_add_pointwise(self->convolution, (xrt_pointwise){.mode = current->operation->mode,
                                                                     .x = current->inputs[0]->result,
                                                                     .b = other,
                                                                     .y = current->result,
                                                                     .scales = {1, 1}});
  }
  return XRT_OK;
}

xrt_status xrt_convolution_describe_chain(const xrt_convolution *convolution) {
  chain self = {convolution};
  XRT_TRY(parse(&self, convolution->proto->conv_descriptor.backend_config.serialized_graph));
  xrt_node x, w;
  XRT_TRY(add_operand(&self, &convolution->x, "the input", &x));
  XRT_TRY(add_operand(&self, &convolution->w, "the filter", &w));
  XRT_TRY(add_result(&self, &self.steps[0]));
  xrt_convolution_add_operation(convolution, x, w, self.steps[0].result);
  for (size_t i = 1; i < self.step_count; i++) XRT_TRY(add_step(&self, &self.steps[i]));
  if (self.operand_count != convolution->proto->operand_buffers.count ||
      self.result_count != convolution->proto->result_buffers.count) {
    return xrt_malformed(convolution->decoder, "its graph leaves some of its buffers unused");
  }
  return XRT_OK;
}
