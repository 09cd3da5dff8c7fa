#include "tests/libraries/dnn_builder.h"

enum { MAX_DESCRIPTORS = 1024 };

cudnnHandle_t handle;
static descriptor created[MAX_DESCRIPTORS];
static size_t created_count;

int begin(void **state) {
  begin_test(state);
  OK(cudnnCreate(&handle));
  return cudnnSetStream(handle, streams[0]);
}

int end(void **state) {
  while (created_count) OK(cudnnBackendDestroyDescriptor(created[--created_count]));
  OK(cudnnDestroy(handle));
  return end_test(state);
}

descriptor create(cudnnBackendDescriptorType_t type) {
  assert_true(created_count < MAX_DESCRIPTORS);
  OK(cudnnBackendCreateDescriptor(type, &created[created_count]));
  return created[created_count++];
}

descriptor finalised(descriptor object) {
  OK(cudnnBackendFinalize(object));
  return object;
}

static void set_list(descriptor object, cudnnBackendAttributeName_t name, int count, const int64_t *values) {
  OK(cudnnBackendSetAttribute(object, name, CUDNN_TYPE_INT64, count, values));
}

descriptor draft_tensor(tensor_options options) {
  int rank = 0;
  while (options.sizes[rank]) rank++;
  for (int i = options.strides[0] ? -1 : rank - 1; i >= 0; i--)
    options.strides[i] = i == rank - 1 ? 1 : options.strides[i + 1] * options.sizes[i + 1];
  descriptor tensor = CREATE(TENSOR);
  SET(tensor, TENSOR_UNIQUE_ID, INT64, int64_t, options.uid);
  SET(tensor, TENSOR_DATA_TYPE, DATA_TYPE, cudnnDataType_t, options.type);
  SET(tensor, TENSOR_BYTE_ALIGNMENT, INT64, int64_t, 32);
  set_list(tensor, CUDNN_ATTR_TENSOR_DIMENSIONS, rank, options.sizes);
  set_list(tensor, CUDNN_ATTR_TENSOR_STRIDES, rank, options.strides);
  SET(tensor, TENSOR_IS_VIRTUAL, BOOLEAN, bool, options.is_virtual);
  SET(tensor, TENSOR_IS_BY_VALUE, BOOLEAN, bool, options.is_by_value);
  if (options.vector) SET(tensor, TENSOR_VECTOR_COUNT, INT64, int64_t, options.vector);
  if (options.vector) SET(tensor, TENSOR_VECTORIZED_DIMENSION, INT64, int64_t, 1);
  if (options.is_reordered)
    SET(tensor, TENSOR_REORDERING_MODE, TENSOR_REORDERING_MODE, int, CUDNN_TENSOR_REORDERING_INT8x32);
  return tensor;
}

static descriptor window_settings(window shape) {
  descriptor settings = CREATE(CONVOLUTION);
  SET(settings, CONVOLUTION_COMP_TYPE, DATA_TYPE, cudnnDataType_t, shape.compute);
  SET(settings, CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, int,
      shape.flips ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION);
  SET(settings, CONVOLUTION_SPATIAL_DIMS, INT64, int64_t, shape.rank);
  set_list(settings, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, shape.rank, shape.strides);
  set_list(settings, CUDNN_ATTR_CONVOLUTION_DILATIONS, shape.rank, shape.dilations);
  set_list(settings, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, shape.rank, shape.before);
  set_list(settings, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, shape.rank, shape.after);
  return finalised(settings);
}

descriptor draft_convolution(direction way, window shape, descriptor x, descriptor w, descriptor y,
                             float alpha, float beta) {
  static const struct {
    cudnnBackendDescriptorType_t type;
    cudnnBackendAttributeName_t first; /* each has alpha, beta, the settings, w, x and y in a row */
  } kinds[] = {{CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA},
               {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA},
               {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA}};
  descriptor operation = create(kinds[way].type), nested[] = {window_settings(shape), w, x, y};
  OK(cudnnBackendSetAttribute(operation, kinds[way].first, CUDNN_TYPE_FLOAT, 1, &alpha));
  OK(cudnnBackendSetAttribute(operation, kinds[way].first + 1, CUDNN_TYPE_FLOAT, 1, &beta));
  for (size_t i = 0; i < COUNT_OF(nested); i++)
    OK(cudnnBackendSetAttribute(operation, kinds[way].first + 2 + i, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                &nested[i]));
  return operation;
}

descriptor pointwise(cudnnPointwiseMode_t mode, descriptor x, descriptor b, descriptor y) {
  descriptor settings = CREATE(POINTWISE), operation = CREATE(OPERATION_POINTWISE);
  SET(settings, POINTWISE_MODE, POINTWISE_MODE, int, mode);
  SET(settings, POINTWISE_MATH_PREC, DATA_TYPE, int, CUDNN_DATA_FLOAT);
  LINK(operation, OPERATION_POINTWISE_PW_DESCRIPTOR, finalised(settings));
  LINK(operation, OPERATION_POINTWISE_XDESC, x);
  if (mode >= CUDNN_POINTWISE_RELU_BWD && mode <= CUDNN_POINTWISE_GELU_APPROX_TANH_BWD) {
    LINK(operation, OPERATION_POINTWISE_DYDESC, b);
    LINK(operation, OPERATION_POINTWISE_DXDESC, y);
  } else {
    if (b) LINK(operation, OPERATION_POINTWISE_BDESC, b);
    LINK(operation, OPERATION_POINTWISE_YDESC, y);
  }
  return finalised(operation);
}

descriptor reduction(cudnnReduceTensorOp_t kind, descriptor x, descriptor y) {
  descriptor settings = CREATE(REDUCTION), operation = CREATE(OPERATION_REDUCTION);
  SET(settings, REDUCTION_OPERATOR, REDUCTION_OPERATOR_TYPE, int, kind);
  SET(settings, REDUCTION_COMP_TYPE, DATA_TYPE, int, CUDNN_DATA_FLOAT);
  LINK(operation, OPERATION_REDUCTION_DESC, finalised(settings));
  LINK(operation, OPERATION_REDUCTION_XDESC, x);
  LINK(operation, OPERATION_REDUCTION_YDESC, y);
  return finalised(operation);
}

descriptor draft_graph(const descriptor *operations, int count) {
  descriptor graph = CREATE(OPERATIONGRAPH);
  SET(graph, OPERATIONGRAPH_HANDLE, HANDLE, cudnnHandle_t, handle);
  OK(cudnnBackendSetAttribute(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, count,
                              operations));
  return graph;
}

descriptor draft_engine(descriptor graph, int64_t index) {
  descriptor engine = CREATE(ENGINE);
  LINK(engine, ENGINE_OPERATION_GRAPH, graph);
  SET(engine, ENGINE_GLOBAL_INDEX, INT64, int64_t, index);
  return engine;
}

descriptor draft_config(descriptor graph, int64_t index) {
  descriptor config = CREATE(ENGINECFG);
  LINK(config, ENGINECFG_ENGINE, finalised(draft_engine(graph, index)));
  return config;
}

descriptor draft_plan(descriptor config) {
  descriptor plan = CREATE(EXECUTION_PLAN);
  SET(plan, EXECUTION_PLAN_HANDLE, HANDLE, cudnnHandle_t, handle);
  if (config) LINK(plan, EXECUTION_PLAN_ENGINE_CONFIG, config);
  return plan;
}

descriptor plain_plan(descriptor graph) {
  return finalised(draft_plan(finalised(draft_config(graph, 0))));
}

cudnnStatus_t execute(descriptor plan, void *workspace, void *const *pointers, int count) {
  descriptor pack = CREATE(VARIANT_PACK);
  set_list(pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, count, (int64_t[]){1, 2, 3, 4, 5, 6, 7, 8});
  OK(cudnnBackendSetAttribute(pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count,
                              pointers));
  SET(pack, VARIANT_PACK_WORKSPACE, VOID_PTR, void *, workspace);
  return cudnnBackendExecute(handle, plan, finalised(pack));
}
