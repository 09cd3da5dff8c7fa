#include "thunks/dnn/graph.h"

#include <limits.h>
#include <zlib.h>

#include "runtime/thunk/run.h"
#include "thunks/blas/operand.h"

/* XLA declares this for every tensor, though its parameters may have only 16. xrt declares what is true. */
enum { MAX_ALIGNMENT = 32 };

enum { WORKSPACE_ALIGNMENT = 256 };

_Static_assert((int)XRT_DNN_MAX_OPERATIONS <= (int)XRT_GRAPH_SPEC_MAX_VALUES, "a spec lists the operations");

xrt_status xrt_dnn_begin(xrt_decoder *decoder, xrt_thunk *thunk, xrt_dnn_graph **out_graph) {
  XRT_THUNK_DATA(decoder, thunk, xrt_dnn_graph, graph);
  *graph = (xrt_dnn_graph){
      .spec = {.arena = decoder->arena},
      .uids = XRT_NEW(decoder->arena, int64_t, XRT_DNN_MAX_BINDINGS),
      .bindings = XRT_NEW(decoder->arena, xrt_dnn_binding, XRT_DNN_MAX_BINDINGS),
      .operations = XRT_NEW(decoder->arena, xrt_node, XRT_DNN_MAX_OPERATIONS),
      .engine = -1,
      .faulty_engine = -1,
  };
  *out_graph = graph;
  return graph->uids && graph->bindings && graph->operations ? XRT_OK : xrt_fail_memory(decoder->error);
}

xrt_status xrt_dnn_finish(xrt_decoder *decoder, xrt_dnn_graph *graph, xrt_bytes scratch) {
  xrt_graph_spec *spec = &graph->spec;
  xrt_graph_spec_graph(spec, graph->operations, graph->operation_count);
  if (spec->is_out_of_memory) return xrt_fail_memory(decoder->error);
  /* Tuning caches know the problem by the alignments that its tensors really have. */
  xrt_bytes written = xrt_graph_spec_bytes(spec);
  graph->checksum = (uint32_t)crc32_z(0, written.data, written.size);
  int64_t *first = xrt_graph_spec_find(spec, graph->equally_aligned[0], CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT);
  int64_t *second = xrt_graph_spec_find(spec, graph->equally_aligned[1], CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT);
  if (first && second) *first = *second = XRT_MIN(*first, *second);
  xrt_slice slice = {0};
  XRT_TRY(xrt_decode_unused_slice(decoder, scratch, &slice, NULL));
  if (!slice.size || xrt_decode_alignment_of(decoder, slice) >= WORKSPACE_ALIGNMENT) graph->scratch = slice;
  XRT_TRY(xrt_decode_workspace(decoder, graph->scratch));
  return xrt_decode_needs(decoder, "cuDNN");
}

int xrt_dnn_data_type(xrt_type type) {
  static const struct {
    xrt_type type;
    cudnnDataType_t data_type;
  } types[] = {
      {XRT_TYPE_F32, CUDNN_DATA_FLOAT},         {XRT_TYPE_F64, CUDNN_DATA_DOUBLE},
      {XRT_TYPE_F16, CUDNN_DATA_HALF},          {XRT_TYPE_BF16, CUDNN_DATA_BFLOAT16},
      {XRT_TYPE_S8, CUDNN_DATA_INT8},           {XRT_TYPE_S32, CUDNN_DATA_INT32},
      {XRT_TYPE_F8E4M3FN, CUDNN_DATA_FP8_E4M3}, {XRT_TYPE_F8E5M2, CUDNN_DATA_FP8_E5M2},
  };
  for (size_t i = 0; i < XRT_COUNT(types); i++) {
    if (types[i].type == type) return (int)types[i].data_type;
  }
  return -1;
}

xrt_status xrt_dnn_tensor_of(xrt_decoder *decoder, xrt_bytes shape_bytes, const char *what,
                             xrt_dnn_tensor *out_tensor) {
  xrt_shape shape;
  XRT_TRY(xrt_decode_operand_shape(decoder, shape_bytes, what, &shape));
  if (xrt_dnn_data_type(shape.type) < 0) {
    return xrt_fail(decoder->error, XRT_UNSUPPORTED, "%s has %s elements, which cuDNN does not take", what,
                    xrt_type_name(shape.type));
  }
  if (shape.rank < 1 || shape.rank > XRT_DNN_MAX_RANK)
    return xrt_malformed(decoder, "%s has rank %zu", what, shape.rank);
  *out_tensor = (xrt_dnn_tensor){.type = shape.type, .rank = shape.rank};
  xrt_shape_strides(&shape, out_tensor->strides);
  for (size_t i = 0; i < shape.rank; i++) {
    out_tensor->dimensions[i] = shape.dimensions[i];
    if (shape.dimensions[i] < 1 || shape.dimensions[i] > INT_MAX) {
      return xrt_malformed(decoder, "%s has a dimension outside cuDNN's range, 1 to %d", what, INT_MAX);
    }
  }
  return XRT_OK;
}

xrt_dnn_tensor xrt_dnn_scalar(xrt_type type, size_t rank) {
  xrt_dnn_tensor tensor = {.type = type, .rank = rank};
  for (size_t i = 0; i < rank; i++) tensor.dimensions[i] = tensor.strides[i] = 1;
  return tensor;
}

static xrt_node add_tensor(xrt_graph_spec *spec, const xrt_dnn_tensor *tensor, int64_t uid,
                           int64_t alignment) {
  xrt_node node = xrt_graph_spec_node(spec, CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  xrt_graph_spec_set(spec, CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE,
                     xrt_dnn_data_type(tensor->type));
  xrt_graph_spec_list(spec, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, tensor->dimensions, tensor->rank);
  xrt_graph_spec_list(spec, CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, tensor->strides, tensor->rank);
  xrt_graph_spec_set(spec, CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, uid);
  xrt_graph_spec_set(spec, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, alignment);
  if (tensor->vector) {
    xrt_graph_spec_set(spec, CUDNN_ATTR_TENSOR_VECTOR_COUNT, CUDNN_TYPE_INT64, tensor->vector);
    xrt_graph_spec_set(spec, CUDNN_ATTR_TENSOR_VECTORIZED_DIMENSION, CUDNN_TYPE_INT64, 1);
  }
  if (tensor->is_reordered) {
    xrt_graph_spec_set(spec, CUDNN_ATTR_TENSOR_REORDERING_MODE, CUDNN_TYPE_TENSOR_REORDERING_MODE,
                       CUDNN_TENSOR_REORDERING_INT8x32);
  }
  return node;
}

static void bind(xrt_dnn_graph *graph, int64_t uid, xrt_dnn_binding binding) {
  graph->uids[graph->binding_count] = uid;
  graph->bindings[graph->binding_count++] = binding;
}

xrt_status xrt_dnn_add_operand(xrt_decoder *decoder, xrt_dnn_graph *graph, const xrt_dnn_tensor *tensor,
                               int64_t uid, xrt_dnn_operand operand, xrt_node *out_node) {
  /* Every tensor is dense, and has no more elements than a shape that was checked. */
  uint64_t size = xrt_type_size(tensor->type) * XRT_MAX(tensor->vector, 1);
  for (size_t i = 0; i < tensor->rank; i++) size *= tensor->dimensions[i];
  xrt_slice slice;
  XRT_TRY(
      xrt_decode_operand(decoder, operand.slice, operand.access, size, tensor->type, operand.what, &slice));
  bind(graph, uid, (xrt_dnn_binding){.slice = slice});
  *out_node =
      add_tensor(&graph->spec, tensor, uid, XRT_MIN(xrt_decode_alignment_of(decoder, slice), MAX_ALIGNMENT));
  return XRT_OK;
}

xrt_node xrt_dnn_add_value(xrt_dnn_graph *graph, const xrt_dnn_tensor *tensor, int64_t uid,
                           const void *value) {
  bind(graph, uid, (xrt_dnn_binding){.value = value});
  xrt_node node = add_tensor(&graph->spec, tensor, uid, MAX_ALIGNMENT);
  xrt_graph_spec_set(&graph->spec, CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, true);
  return node;
}

xrt_node xrt_dnn_add_virtual(xrt_dnn_graph *graph, const xrt_dnn_tensor *tensor, int64_t uid) {
  xrt_node node = add_tensor(&graph->spec, tensor, uid, MAX_ALIGNMENT);
  xrt_graph_spec_set(&graph->spec, CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, true);
  return node;
}

void xrt_dnn_add_operation(xrt_dnn_graph *graph, cudnnBackendDescriptorType_t type) {
  graph->operations[graph->operation_count++] = xrt_graph_spec_node(&graph->spec, type);
}

/* Thunks share a plan if their graphs, and what limits the choice of an engine, are the same. */
static xrt_status find_plan(xrt_loader *loader, const xrt_dnn_graph *graph, xrt_dnn_plan **out_plan) {
  size_t count = graph->spec.word_count;
  int64_t *key = XRT_NEW(&loader->scope->arena, int64_t, count + 3 + 2 * graph->knob_count);
  if (!key) return xrt_fail_memory(loader->error);
  memcpy(key, graph->spec.words, count * sizeof *key);
  key[count++] = graph->forbids_tensor_cores;
  key[count++] = (int64_t)graph->scratch.size;
  key[count++] = graph->engine;
  for (size_t i = 0; i < graph->knob_count; i++) {
    key[count++] = graph->knobs[i].key;
    key[count++] = graph->knobs[i].value;
  }
  return xrt_dnn_plan_find(loader, (xrt_bytes){(const uint8_t *)key, count * sizeof *key}, out_plan);
}

xrt_status xrt_dnn_load(xrt_loader *loader, const xrt_thunk *thunk, void **out_state) {
  const xrt_dnn_graph *graph = thunk->data;
  xrt_dnn_plan *plan;
  XRT_TRY(find_plan(loader, graph, &plan));
  if (!plan->descriptor) XRT_TRY(xrt_dnn_choose_engine(loader, graph, thunk, plan));
  if (plan->workspace_size > graph->scratch.size) xrt_load_workspace(loader, plan->workspace_size);
  *out_state = plan;
  return XRT_OK;
}

xrt_status xrt_dnn_prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                           void **out_state) {
  const xrt_dnn_graph *graph = thunk->data;
  xrt_dnn_runner *runner = NULL;
  xrt_status status = xrt_dnn_runner_create(preparer->scope, (xrt_dnn_plan *)loaded, graph->uids,
                                            graph->binding_count, &runner, preparer->error);
  *out_state = runner;
  return status;
}

xrt_status xrt_dnn_enqueue(xrt_run *run, const xrt_thunk *thunk) {
  const xrt_dnn_graph *graph = thunk->data;
  const xrt_dnn_plan *plan = xrt_loaded(run, thunk);
  xrt_dnn_runner *runner = xrt_prepared(run, thunk);
  void **pointers = xrt_dnn_runner_pointers(runner);
  for (size_t i = 0; i < graph->binding_count; i++) {
    const xrt_dnn_binding *binding = &graph->bindings[i];
    pointers[i] = binding->value ? (void *)binding->value : xrt_pointer(xrt_address(run, binding->slice));
  }
  bool fits = plan->workspace_size <= graph->scratch.size;
  pointers[graph->binding_count] =
      xrt_pointer(fits ? xrt_address(run, graph->scratch) : xrt_run_workspace(run));
  return xrt_dnn_runner_launch(runner, run->stream, run->error);
}
