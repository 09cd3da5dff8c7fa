/* A descriptor is NODE and its type; an attribute is its name, type, count and values. */
#include "thunks/dnn/script.h"

enum { NODE = -1 };

static void append(xrt_script *script, int64_t word) {
  if (script->is_out_of_memory) return;
  int64_t *added = XRT_APPEND(script->arena, script->words, script->word_count);
  script->is_out_of_memory = !added;
  if (added) *added = word;
}

xrt_node xrt_script_node(xrt_script *script, cudnnBackendDescriptorType_t type) {
  append(script, NODE);
  append(script, type);
  return script->node_count++;
}

void xrt_script_list(xrt_script *script, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                     const int64_t *values, size_t count) {
  append(script, name);
  append(script, type);
  append(script, (int64_t)count);
  for (size_t i = 0; i < count; i++) append(script, values[i]);
}

void xrt_script_real(xrt_script *script, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                     double value) {
  int64_t bits;
  memcpy(&bits, &value, sizeof bits);
  xrt_script_set(script, name, type, bits);
}

void xrt_script_graph(xrt_script *script, const xrt_node *operations, size_t count) {
  xrt_script_node(script, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  xrt_script_set(script, CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 0);
  xrt_script_list(script, CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, operations, count);
}

int64_t *xrt_script_find(xrt_script *script, xrt_node node, cudnnBackendAttributeName_t name) {
  xrt_node current = -1;
  for (size_t i = 0; i < script->word_count;) {
    int64_t *word = &script->words[i];
    if (*word == name && current == node) return word + 3;
    current += *word == NODE;
    i += *word == NODE ? 2 : 3 + (size_t)word[2];
  }
  return NULL;
}

typedef union {
  cudnnBackendDescriptor_t descriptors[XRT_SCRIPT_MAX_VALUES];
  int enumerator;
  float real;
  bool boolean;
} converted;

static const void *convert(const xrt_cudnn_attribute *attribute, const int64_t *words, const xrt_cudnn *cudnn,
                           const cudnnBackendDescriptor_t *nodes, converted *room) {
  double real;
  switch (attribute->type) {
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_DOUBLE:
      return words;
    case CUDNN_TYPE_HANDLE:
      return &cudnn->handle;
    case CUDNN_TYPE_BACKEND_DESCRIPTOR:
      for (int64_t i = 0; i < attribute->count; i++) room->descriptors[i] = nodes[words[i]];
      return room;
    case CUDNN_TYPE_FLOAT:
      memcpy(&real, words, sizeof real);
      room->real = (float)real;
      return room;
    case CUDNN_TYPE_BOOLEAN:
      room->boolean = words[0];
      return room;
    default:
      room->enumerator = (int)words[0];
      return room;
  }
}

xrt_status xrt_script_build(const xrt_script *script, xrt_scope *scope, const xrt_cudnn *cudnn,
                            cudnnBackendDescriptor_t *out_last, xrt_error *error) {
  cudnnBackendDescriptor_t *nodes;
  XRT_TRY(xrt_cudnn_places(scope, cudnn, (size_t)script->node_count, &nodes, error));
  const int64_t *word = script->words, *end = word + script->word_count;
  for (xrt_node node = 0; node < script->node_count; node++) {
    cudnnBackendDescriptorType_t type = (cudnnBackendDescriptorType_t)word[1];
    xrt_cudnn_attribute attributes[XRT_SCRIPT_MAX_ATTRIBUTES];
    converted rooms[XRT_SCRIPT_MAX_ATTRIBUTES];
    size_t count = 0;
    for (word += 2; word < end && *word != NODE; word += 3 + word[2], count++) {
      attributes[count] = (xrt_cudnn_attribute){(cudnnBackendAttributeName_t)word[0],
                                                (cudnnBackendAttributeType_t)word[1], word[2]};
      attributes[count].values = convert(&attributes[count], word + 3, cudnn, nodes, &rooms[count]);
    }
    XRT_TRY(xrt_cudnn_build(cudnn, type, attributes, count, &nodes[node], error));
  }
  *out_last = nodes[script->node_count - 1];
  return XRT_OK;
}
