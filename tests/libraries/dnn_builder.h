/* Builds cuDNN descriptors tersely. Each lasts until the test ends. */
#ifndef XRT_TESTS_LIBRARIES_DNN_BUILDER_H
#define XRT_TESTS_LIBRARIES_DNN_BUILDER_H

#include <cudnn.h>

#include "tests/libraries/support.h"

typedef cudnnBackendDescriptor_t descriptor;

extern cudnnHandle_t handle;
int begin(void **state);
int end(void **state);

descriptor create(cudnnBackendDescriptorType_t type);
descriptor finalised(descriptor object);

#define CREATE(type) create(CUDNN_BACKEND_##type##_DESCRIPTOR)
#define SET(object, name, type, c_type, ...)                                \
  OK(cudnnBackendSetAttribute(object, CUDNN_ATTR_##name, CUDNN_TYPE_##type, \
                              COUNT_OF(((c_type[]){__VA_ARGS__})), (c_type[]){__VA_ARGS__}))
#define LINK(object, name, ...) SET(object, name, BACKEND_DESCRIPTOR, descriptor, __VA_ARGS__)

enum { MAX_RANK = 5 };

typedef struct {
  int64_t uid;
  cudnnDataType_t type;
  int64_t sizes[MAX_RANK + 1], strides[MAX_RANK]; /* sizes end at a zero; without strides it is packed */
  int64_t vector;
  bool is_virtual, is_by_value, is_reordered;
} tensor_options;

#define TENSOR(...) finalised(draft_tensor((tensor_options){__VA_ARGS__}))
descriptor draft_tensor(tensor_options options);

typedef struct {
  int rank;
  int64_t strides[3], dilations[3], before[3], after[3];
  bool flips;
  cudnnDataType_t compute;
} window;

typedef enum { FORWARD, DATA_GRADIENT, FILTER_GRADIENT } direction;

/* Drafts are not finalised. */
descriptor draft_convolution(direction way, window shape, descriptor x, descriptor w, descriptor y,
                             float alpha, float beta);
descriptor pointwise(cudnnPointwiseMode_t mode, descriptor x, descriptor b, descriptor y);
descriptor reduction(cudnnReduceTensorOp_t kind, descriptor x, descriptor y);

#define DRAFT_GRAPH(...) draft_graph((descriptor[]){__VA_ARGS__}, COUNT_OF(((descriptor[]){__VA_ARGS__})))
#define PLAN(...) plain_plan(finalised(DRAFT_GRAPH(__VA_ARGS__)))
descriptor draft_graph(const descriptor *operations, int count);
descriptor draft_engine(descriptor graph, int64_t index);
descriptor draft_config(descriptor graph, int64_t index);
descriptor draft_plan(descriptor config);
descriptor plain_plan(descriptor graph);

/* Binds the pointers to the ids 1, 2, ... */
#define EXECUTE(plan, workspace, ...) \
  execute(plan, workspace, (void *[]){__VA_ARGS__}, COUNT_OF(((void *[]){__VA_ARGS__})))
cudnnStatus_t execute(descriptor plan, void *workspace, void *const *pointers, int count);

#endif
