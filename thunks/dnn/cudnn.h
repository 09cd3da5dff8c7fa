/* cuDNN: its functions, a scope's handle, and the descriptors of its backend API. */
#pragma once

#include <cudnn.h>

#include "runtime/device/scope.h"

#define XRT_CUDNN_FUNCTIONS(X)                   \
  X(cudnnCreate, XRT_REQUIRED)                   \
  X(cudnnDestroy, XRT_REQUIRED)                  \
  X(cudnnGetVersion, XRT_REQUIRED)               \
  X(cudnnGetErrorString, XRT_REQUIRED)           \
  X(cudnnGetLastErrorString, XRT_REQUIRED)       \
  X(cudnnSetStream, XRT_REQUIRED)                \
  X(cudnnBackendCreateDescriptor, XRT_REQUIRED)  \
  X(cudnnBackendDestroyDescriptor, XRT_REQUIRED) \
  X(cudnnBackendSetAttribute, XRT_REQUIRED)      \
  X(cudnnBackendGetAttribute, XRT_REQUIRED)      \
  X(cudnnBackendFinalize, XRT_REQUIRED)          \
  X(cudnnBackendExecute, XRT_REQUIRED)           \
  X(cudnnCreateFilterDescriptor, XRT_OPTIONAL)   \
  X(cudnnDestroyFilterDescriptor, XRT_OPTIONAL)  \
  X(cudnnSetFilterNdDescriptor, XRT_OPTIONAL)    \
  X(cudnnReorderFilterAndBias, XRT_OPTIONAL)

typedef struct {
  XRT_CUDNN_FUNCTIONS(XRT_FUNCTION_MEMBER)
} xrt_cudnn_functions;

/* A handle takes one call at a time. */
typedef struct {
  const xrt_cudnn_functions *functions;
  cudnnHandle_t handle;
} xrt_cudnn;

xrt_status xrt_cudnn_open(xrt_scope *scope, const xrt_cudnn **out_cudnn, xrt_error *error);

xrt_status xrt_cudnn_check(const xrt_cudnn *cudnn, cudnnStatus_t result, const char *call, xrt_error *error);

/* Calls a function and yields a status. */
#define XRT_CUDNN(cudnn, error, name, ...) \
  xrt_cudnn_check(cudnn, (cudnn)->functions->name(__VA_ARGS__), #name, error)

typedef struct {
  cudnnBackendAttributeName_t name;
  cudnnBackendAttributeType_t type;
  int64_t count; /* 0 leaves the attribute unset. */
  const void *values;
} xrt_cudnn_attribute;

/* Makes a finalized descriptor. A failure leaves NULL. */
xrt_status xrt_cudnn_build(const xrt_cudnn *cudnn, cudnnBackendDescriptorType_t type,
                           const xrt_cudnn_attribute *attributes, size_t count,
                           cudnnBackendDescriptor_t *out_descriptor, xrt_error *error);

/* Accepts NULL, and leaves it. */
void xrt_cudnn_destroy(const xrt_cudnn *cudnn, cudnnBackendDescriptor_t *descriptor);

/* Makes `count` empty slots for descriptors. The scope destroys those that are then in them, last first. */
xrt_status xrt_cudnn_allocate_slots(xrt_scope *scope, const xrt_cudnn *cudnn, size_t count,
                                    cudnnBackendDescriptor_t **out_slots, xrt_error *error);
