/* NVIDIA's cuDNN in its deviceless mode, where a description of an H100 takes the place of the handle. It
 * checks descriptors, runs its heuristics, and builds or loads plans. An execution is only logged. */
#include <cudnn.h>
#include <stdbool.h>
#include <string.h>

#include "tests/witness/witness.h"

#define REAL(name, ...) WITNESS_CALL("libcudnn.so.9", name, __VA_ARGS__)

enum { MOST_NOTES = 32 };

#define H100                                                                                                 \
  "{\"deviceName\":\"NVIDIA H100 80GB HBM3\",\"deviceVer\":900,\"driverVer\":%s,\"cudaDeviceId\":0,"         \
  "\"pciDeviceId\":0,\"isTccDriver\":0,\"supportCoopLaunch\":1,\"multiProcessorCount\":132,\"warpSize\":32," \
  "\"maxSharedMemoryPerBlock\":49152,\"maxSharedMemoryPerBlockOptin\":232448,"                               \
  "\"reservedSharedMemoryPerBlock\":1024,\"maxRegistersPerSM\":65536,\"regsPerBlock\":65536,"                \
  "\"maxCtasPerSM\":32,\"maxThreadsPerBlock\":1024,\"maxThreadsPerSM\":2048,"                                \
  "\"maxBlockSize\":[1024,1024,64],\"maxGridSize\":[2147483647,65535,65535],\"totalGlobalMem\":84978434048," \
  "\"l2CacheSize\":52428800,\"smClockRateKHz\":1980000,\"memClockRateKHz\":2619000}"

static cudnnBackendDescriptor_t device;

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
  *handle = (cudnnHandle_t)&device;
  if (device) return CUDNN_STATUS_SUCCESS;
  const char *driver = getenv("XRT_WITNESS_DRIVER");
  char h100[sizeof H100 + 16];
  (void)snprintf(h100, sizeof h100, H100, driver ? driver : "13000");
  cudnnStatus_t status = cudnnBackendCreateDescriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &device);
  if (status == CUDNN_STATUS_SUCCESS) {
    status = cudnnBackendSetAttribute(device, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, CUDNN_TYPE_CHAR,
                                      (int64_t)strlen(h100), h100);
  }
  return status == CUDNN_STATUS_SUCCESS ? cudnnBackendFinalize(device) : status;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
  return CUDNN_STATUS_SUCCESS;
}

size_t cudnnGetVersion(void) {
  return REAL(cudnnGetVersion, );
}

const char *cudnnGetErrorString(cudnnStatus_t status) {
  return REAL(cudnnGetErrorString, status);
}

void cudnnGetLastErrorString(char *message, size_t max_size) {
  REAL(cudnnGetLastErrorString, message, max_size);
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t descriptorType,
                                           cudnnBackendDescriptor_t *descriptor) {
  return REAL(cudnnBackendCreateDescriptor, descriptorType, descriptor);
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  return REAL(cudnnBackendDestroyDescriptor, descriptor);
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  return REAL(cudnnBackendFinalize, descriptor);
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t requestedElementCount, int64_t *elementCount,
                                       void *arrayOfElements) {
  return REAL(cudnnBackendGetAttribute, descriptor, attributeName, attributeType, requestedElementCount,
              elementCount, arrayOfElements);
}

cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t *filterDesc) {
  return REAL(cudnnCreateFilterDescriptor, filterDesc);
}

cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t filterDesc) {
  return REAL(cudnnDestroyFilterDescriptor, filterDesc);
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t filterDesc, cudnnDataType_t dataType,
                                         cudnnTensorFormat_t format, int nbDims, const int filterDimA[]) {
  return REAL(cudnnSetFilterNdDescriptor, filterDesc, dataType, format, nbDims, filterDimA);
}

/* It has no deviceless form. */
cudnnStatus_t cudnnReorderFilterAndBias(cudnnHandle_t handle, cudnnFilterDescriptor_t filterDesc,
                                        cudnnReorderType_t reorderType, const void *filterData,
                                        void *reorderedFilterData, int reorderBias, const void *biasData,
                                        void *reorderedBiasData) {
  return CUDNN_STATUS_SUCCESS;
}

/* The attribute that must name the device beside this one, or 0. */
static cudnnBackendAttributeName_t device_attribute_beside(cudnnBackendAttributeName_t name) {
  return name == CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH ? CUDNN_ATTR_ENGINEHEUR_DEVICEPROP
         : name == CUDNN_ATTR_ENGINE_OPERATION_GRAPH   ? CUDNN_ATTR_ENGINE_DEVICEPROP
         : name == CUDNN_ATTR_EXECUTION_PLAN_HANDLE    ? CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP
                                                       : 0;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType, int64_t elementCount,
                                       const void *arrayOfElements) {
  static const int64_t alignment_of_xla = 32;
  if (attributeName == CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT && getenv("XRT_WITNESS_LIKE_XLA"))
    arrayOfElements = &alignment_of_xla;
  /* A variant pack does not tell its uids later. */
  for (int64_t i = 0; attributeName == CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS && i < elementCount; i++) {
    witness_log("%s%lld%s", i ? "," : "{\"uids\":[", (long long)((const int64_t *)arrayOfElements)[i],
                i + 1 < elementCount ? "" : "]}\n");
  }
  if (attributeName == CUDNN_ATTR_ENGINEHEUR_MODE) witness_log("{\"heuristics\":true}\n");
  cudnnBackendAttributeName_t beside = device_attribute_beside(attributeName);
  cudnnStatus_t status =
      beside ? REAL(cudnnBackendSetAttribute, descriptor, beside, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &device)
             : CUDNN_STATUS_SUCCESS;
  if (status != CUDNN_STATUS_SUCCESS || attributeType == CUDNN_TYPE_HANDLE) return status;
  return REAL(cudnnBackendSetAttribute, descriptor, attributeName, attributeType, elementCount,
              arrayOfElements);
}

/* Fills `out` and gives the count. */
static int64_t get(cudnnBackendDescriptor_t from, cudnnBackendAttributeName_t name,
                   cudnnBackendAttributeType_t type, int64_t room, void *out) {
  int64_t count = 0;
  if (cudnnBackendGetAttribute(from, name, type, room, &count, out) == CUDNN_STATUS_SUCCESS) return count;
  (void)fprintf(stderr, "cuDNN does not tell attribute %d\n", name);
  abort();
}

static cudnnBackendDescriptor_t get_nested(cudnnBackendDescriptor_t from, cudnnBackendAttributeName_t name,
                                           cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t nested = NULL;
  (void)cudnnBackendCreateDescriptor(type, &nested);
  get(from, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &nested);
  return nested;
}

static bool is_compiled_at_run_time(cudnnBackendDescriptor_t plan) {
  cudnnBackendDescriptor_t configuration =
      get_nested(plan, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  cudnnBackendDescriptor_t engine =
      get_nested(configuration, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  cudnnBackendBehaviorNote_t notes[MOST_NOTES];
  bool is_compiled = false;
  for (int64_t i = get(engine, CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, MOST_NOTES, notes);
       i-- > 0;) {
    is_compiled |= notes[i] == CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION;
  }
  (void)cudnnBackendDestroyDescriptor(engine);
  (void)cudnnBackendDestroyDescriptor(configuration);
  return is_compiled;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t executionPlan,
                                  cudnnBackendDescriptor_t variantPack) {
  int64_t size = get(executionPlan, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, 0, NULL);
  char *plan = calloc((size_t)size + 1, 1);
  if (!plan) return CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
  get(executionPlan, CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, size, plan);
  witness_log("{\"is_precompiled\":%s,\"plan\":%s}\n",
              is_compiled_at_run_time(executionPlan) ? "false" : "true", plan);
  free(plan);
  return CUDNN_STATUS_SUCCESS;
}
