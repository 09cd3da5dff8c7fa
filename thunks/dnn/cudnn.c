#include "thunks/dnn/cudnn.h"

static const xrt_symbol symbols[] = {XRT_CUDNN_FUNCTIONS(XRT_FUNCTION_SYMBOL)};

const xrt_library xrt_cudnn_library = {
    .name = "cuDNN",
    .version = "9.0",
    .files = {{"libcudnn.so.9"}},
    .uses_nvrtc = true,
    .emulator_file = "libxrt_emulator_dnn.so",
    .symbols = symbols,
    .symbol_count = XRT_COUNT(symbols),
};

static xrt_status status_of(cudnnStatus_t result) {
  switch (result) {
    case CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED:
    case CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED:
      return XRT_OUT_OF_MEMORY;
    case CUDNN_STATUS_SERIALIZATION_VERSION_MISMATCH:
    case CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH:
      return XRT_INCOMPATIBLE;
    case CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH:
    case CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED:
    case CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER:
    case CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDART:
    case CUDNN_STATUS_NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING:
    case CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE:
      return XRT_UNAVAILABLE;
    default:
      return CUDNN_STATUS_CATEGORY(result) == CUDNN_STATUS_NOT_SUPPORTED ? XRT_UNSUPPORTED : XRT_DEVICE_ERROR;
  }
}

xrt_status xrt_cudnn_check(const xrt_cudnn *cudnn, cudnnStatus_t result, const char *call, xrt_error *error) {
  if (result == CUDNN_STATUS_SUCCESS) return XRT_OK;
  char detail[512] = "";
  cudnn->functions->cudnnGetLastErrorString(detail, sizeof detail - 1);
  xrt_status status = status_of(result);
  xrt_error_set(error, status, "%s gave %s%s%s", call, cudnn->functions->cudnnGetErrorString(result),
                detail[0] ? ": " : "", detail);
  error->driver_code = (int32_t)result;
  return status;
}

static void destroy_handle(xrt_scope *scope, void *object) {
  const xrt_cudnn *cudnn = object;
  (void)cudnn->functions->cudnnDestroy(cudnn->handle);
}

static xrt_status create_handle(xrt_scope *scope, void **out_object, xrt_error *error) {
  xrt_cudnn *cudnn = XRT_NEW(&scope->arena, xrt_cudnn, 1);
  if (!cudnn) return xrt_fail_memory(error);
  XRT_TRY(xrt_device_library(scope->device, &xrt_cudnn_library, (const void **)&cudnn->functions, error));
  XRT_TRY(XRT_CUDNN(cudnn, error, cudnnCreate, &cudnn->handle));
  *out_object = cudnn;
  return xrt_scope_defer(scope, destroy_handle, cudnn, error);
}

xrt_status xrt_cudnn_open(xrt_scope *scope, const xrt_cudnn **out_cudnn, xrt_error *error) {
  void *cudnn = NULL;
  xrt_status status = xrt_scope_share(scope, create_handle, &cudnn, error);
  *out_cudnn = cudnn;
  return status;
}

xrt_status xrt_cudnn_build(const xrt_cudnn *cudnn, cudnnBackendDescriptorType_t type,
                           const xrt_cudnn_attribute *attributes, size_t count,
                           cudnnBackendDescriptor_t *out_descriptor, xrt_error *error) {
  cudnnBackendDescriptor_t descriptor = *out_descriptor = NULL;
  XRT_TRY(XRT_CUDNN(cudnn, error, cudnnBackendCreateDescriptor, type, &descriptor));
  xrt_status status = XRT_OK;
  for (const xrt_cudnn_attribute *each = attributes; each < attributes + count && status == XRT_OK; each++) {
    if (!each->count) continue;
    status = XRT_CUDNN(cudnn, error, cudnnBackendSetAttribute, descriptor, each->name, each->type,
                       each->count, each->values);
  }
  if (status == XRT_OK) status = XRT_CUDNN(cudnn, error, cudnnBackendFinalize, descriptor);
  if (status != XRT_OK) xrt_cudnn_destroy(cudnn, &descriptor);
  *out_descriptor = descriptor;
  return status;
}

void xrt_cudnn_destroy(const xrt_cudnn *cudnn, cudnnBackendDescriptor_t *descriptor) {
  if (*descriptor) (void)cudnn->functions->cudnnBackendDestroyDescriptor(*descriptor);
  *descriptor = NULL;
}

typedef struct {
  const xrt_cudnn *cudnn;
  size_t count;
  cudnnBackendDescriptor_t descriptors[];
} slots;

static void destroy_slots(xrt_scope *scope, void *object) {
  slots *held = object;
  while (held->count) xrt_cudnn_destroy(held->cudnn, &held->descriptors[--held->count]);
}

xrt_status xrt_cudnn_allocate_slots(xrt_scope *scope, const xrt_cudnn *cudnn, size_t count,
                                    cudnnBackendDescriptor_t **out_slots, xrt_error *error) {
  slots *held = xrt_arena_allocate(&scope->arena, 1, sizeof *held + count * sizeof *held->descriptors);
  if (!held) return xrt_fail_memory(error);
  *held = (slots){cudnn, count};
  *out_slots = held->descriptors;
  return xrt_scope_defer(scope, destroy_slots, held, error);
}
