/* A descriptor is NODE and its type; an attribute is its name, type, count and values. */
#include "thunks/dnn/graph_spec.h"

enum { NODE = -1 };

static void append(xrt_graph_spec *spec, int64_t word) {
  if (spec->is_out_of_memory) return;
  int64_t *added = XRT_APPEND(spec->arena, spec->words, spec->word_count);
  spec->is_out_of_memory = !added;
  if (added) *added = word;
}

xrt_node xrt_graph_spec_node(xrt_graph_spec *spec, cudnnBackendDescriptorType_t type) {
  append(spec, NODE);
  append(spec, type);
  return spec->node_count++;
}

void xrt_graph_spec_list(xrt_graph_spec *spec, cudnnBackendAttributeName_t name,
                         cudnnBackendAttributeType_t type, const int64_t *values, size_t count) {
  append(spec, name);
  append(spec, type);
  append(spec, (int64_t)count);
  for (size_t i = 0; i < count; i++) append(spec, values[i]);
}

void xrt_graph_spec_real(xrt_graph_spec *spec, cudnnBackendAttributeName_t name,
                         cudnnBackendAttributeType_t type, double value) {
  int64_t bits;
  memcpy(&bits, &value, sizeof bits);
  xrt_graph_spec_set(spec, name, type, bits);
}

void xrt_graph_spec_graph(xrt_graph_spec *spec, const xrt_node *operations, size_t count) {
  xrt_graph_spec_node(spec, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  xrt_graph_spec_set(spec, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 0);
  xrt_graph_spec_list(spec, CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, operations, count);
}

int64_t *xrt_graph_spec_find(xrt_graph_spec *spec, xrt_node node, cudnnBackendAttributeName_t name) {
  xrt_node current = -1;
  for (size_t i = 0; i < spec->word_count;) {
    int64_t *word = &spec->words[i];
    if (*word == name && current == node) return word + 3;
    current += *word == NODE;
    i += *word == NODE ? 2 : 3 + (size_t)word[2];
  }
  return NULL;
}

typedef union {
  cudnnBackendDescriptor_t descriptors[XRT_GRAPH_SPEC_MAX_VALUES];
  int enumerator;
  float real;
  bool boolean;
} converted;

static const void *convert(const xrt_cudnn_attribute *attribute, const int64_t *words, const xrt_cudnn *cudnn,
                           const cudnnBackendDescriptor_t *nodes, converted *storage) {
  double real;
  switch (attribute->type) {
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_DOUBLE:
      return words;
    case CUDNN_TYPE_HANDLE:
      return &cudnn->handle;
    case CUDNN_TYPE_BACKEND_DESCRIPTOR:
      for (int64_t i = 0; i < attribute->count; i++) storage->descriptors[i] = nodes[words[i]];
      return storage;
    case CUDNN_TYPE_FLOAT:
      memcpy(&real, words, sizeof real);
      storage->real = (float)real;
      return storage;
    case CUDNN_TYPE_BOOLEAN:
      storage->boolean = words[0];
      return storage;
    default:
      storage->enumerator = (int)words[0];
      return storage;
  }
}

xrt_status xrt_graph_spec_build(const xrt_graph_spec *spec, xrt_scope *scope, const xrt_cudnn *cudnn,
                                cudnnBackendDescriptor_t *out_last, xrt_error *error) {
  cudnnBackendDescriptor_t *nodes;
  XRT_TRY(xrt_cudnn_allocate_slots(scope, cudnn, (size_t)spec->node_count, &nodes, error));
  const int64_t *word = spec->words, *end = word + spec->word_count;
  for (xrt_node node = 0; node < spec->node_count; node++) {
    cudnnBackendDescriptorType_t type = (cudnnBackendDescriptorType_t)word[1];
    xrt_cudnn_attribute attributes[XRT_GRAPH_SPEC_MAX_ATTRIBUTES];
    converted storage[XRT_GRAPH_SPEC_MAX_ATTRIBUTES];
    size_t count = 0;
    for (word += 2; word < end && *word != NODE; word += 3 + word[2], count++) {
      attributes[count] = (xrt_cudnn_attribute){(cudnnBackendAttributeName_t)word[0],
                                                (cudnnBackendAttributeType_t)word[1], word[2]};
      attributes[count].values = convert(&attributes[count], word + 3, cudnn, nodes, &storage[count]);
    }
    XRT_TRY(xrt_cudnn_build(cudnn, type, attributes, count, &nodes[node], error));
  }
  *out_last = nodes[spec->node_count - 1];
  return XRT_OK;
}
