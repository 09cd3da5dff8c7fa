#include "emulator/libraries/dnn/handle.h"

#include <stdio.h>

static const char handle_kind[] = "cuDNN handle";

cudnnStatus_t dnn_check_handle(cudnnHandle_t handle) {
  return library_handle_is_valid(handle, handle_kind) ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}

cudnnStatus_t dnn_submit(cudnnHandle_t handle, const emu_operation *operation) {
  if (!library_handle_is_current(&handle->base)) {
    if (operation->release) operation->release(operation->payload);
    return CUDNN_STATUS_BAD_PARAM_STREAM_MISMATCH;
  }
  CUresult result = emu_submit(handle->base.stream, operation);
  if (result == CUDA_SUCCESS) return CUDNN_STATUS_SUCCESS;
  return result == CUDA_ERROR_INVALID_VALUE ? CUDNN_STATUS_BAD_PARAM : CUDNN_STATUS_EXECUTION_FAILED;
}

cudnnStatus_t dnn_out_of_memory(void) {
  out_of_host_memory();
  return CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
}

EMU_EXPORT cudnnStatus_t cudnnCreate(cudnnHandle_t *handle) {
  EMU_ENTER(CUDNN_STATUS_INTERNAL_ERROR);
  REQUIRE(handle, CUDNN_STATUS_BAD_PARAM_NULL_POINTER, "the result pointer is null");
  *handle = library_handle_create(handle_kind, sizeof **handle);
  return *handle ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_INITIALIZED;
}

EMU_EXPORT cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  EMU_COUNT();
  TRY(dnn_check_handle(handle));
  library_handle_destroy(&handle->base);
  return CUDNN_STATUS_SUCCESS;
}

EMU_EXPORT cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
  EMU_ENTER(CUDNN_STATUS_INTERNAL_ERROR);
  TRY(dnn_check_handle(handle));
  int device = streamId ? emu_stream_device(streamId) : handle->base.device;
  REQUIRE(device == handle->base.device, CUDNN_STATUS_BAD_PARAM_STREAM_MISMATCH,
          "the handle is on device %d, but the stream on device %d", handle->base.device, device);
  handle->base.stream = streamId;
  return CUDNN_STATUS_SUCCESS;
}

EMU_EXPORT cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, cudaStream_t *streamId) {
  EMU_ENTER(CUDNN_STATUS_INTERNAL_ERROR);
  TRY(dnn_check_handle(handle));
  REQUIRE(streamId, CUDNN_STATUS_BAD_PARAM_NULL_POINTER, "the result pointer is null");
  *streamId = handle->base.stream;
  return CUDNN_STATUS_SUCCESS;
}

EMU_EXPORT size_t cudnnGetVersion(void) {
  EMU_COUNT();
  return CUDNN_VERSION;
}

EMU_EXPORT size_t cudnnGetCudartVersion(void) {
  EMU_COUNT();
  return CUDA_VERSION;
}

EMU_EXPORT cudnnStatus_t cudnnGetProperty(libraryPropertyType type, int *value) {
  EMU_ENTER(CUDNN_STATUS_INTERNAL_ERROR);
  bool is_known = version_property(type, CUDNN_MAJOR, CUDNN_MINOR, CUDNN_PATCHLEVEL, value);
  return is_known ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}

EMU_EXPORT const char *cudnnGetErrorString(cudnnStatus_t status) {
  EMU_COUNT();
  return status == CUDNN_STATUS_SUCCESS ? "CUDNN_STATUS_SUCCESS" : detail_or("a cuDNN error");
}

EMU_EXPORT void cudnnGetLastErrorString(char *message, size_t max_size) {
  EMU_COUNT();
  if (message) snprintf(message, max_size, "%s", emu_error_detail());
}
