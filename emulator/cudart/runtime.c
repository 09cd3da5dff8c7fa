/* The CUDA runtime's errors, questions about devices, and copies. */
#include "emulator/cudart/cudart.h"

#define FORWARD(call) remember(cuInit(0) == CUDA_SUCCESS ? (call) : cuInit(0))

static _Thread_local cudaError_t last_error;

cudaError_t remember(CUresult status) {
  if (status != CUDA_SUCCESS) last_error = (cudaError_t)status;
  return (cudaError_t)status;
}

EMU_EXPORT cudaError_t cudaPeekAtLastError(void) {
  return last_error;
}

EMU_EXPORT cudaError_t cudaGetLastError(void) {
  const cudaError_t error = last_error;
  last_error = cudaSuccess;
  return error;
}

EMU_EXPORT cudaError_t cudaRuntimeGetVersion(int *out_version) {
  EMU_COUNT();
  *out_version = CUDART_VERSION;
  return cudaSuccess;
}

EMU_EXPORT cudaError_t cudaDriverGetVersion(int *out_version) {
  return FORWARD(cuDriverGetVersion(out_version));
}

EMU_EXPORT cudaError_t cudaGetDeviceCount(int *out_count) {
  return FORWARD(cuDeviceGetCount(out_count));
}

EMU_EXPORT cudaError_t cudaGetDevice(int *out_device) {
  EMU_COUNT();
  *out_device = emu_current_device() < 0 ? 0 : emu_current_device();
  return cudaSuccess;
}

EMU_EXPORT cudaError_t cudaDeviceGetAttribute(int *out_value, enum cudaDeviceAttr attribute, int device) {
  return FORWARD(cuDeviceGetAttribute(out_value, (CUdevice_attribute)attribute, device));
}

EMU_EXPORT cudaError_t cudaMemGetInfo(size_t *out_free, size_t *out_total) {
  return IN_CONTEXT(cuMemGetInfo(out_free, out_total));
}

EMU_EXPORT const char *cudaGetErrorString(cudaError_t error) {
  const char *text;
  return cuGetErrorString((CUresult)error, &text) == CUDA_SUCCESS ? text : "unknown error";
}

EMU_EXPORT cudaError_t cudaMemcpyAsync(void *target, const void *source, size_t bytes,
                                       enum cudaMemcpyKind kind, cudaStream_t stream) {
  return IN_CONTEXT(cuMemcpyAsync((uintptr_t)target, (uintptr_t)source, bytes, stream));
}

EMU_EXPORT cudaError_t cudaMemsetAsync(void *target, int value, size_t bytes, cudaStream_t stream) {
  return remember(cuMemsetD8Async((uintptr_t)target, (unsigned char)value, bytes, stream));
}

EMU_EXPORT cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return remember(cuStreamSynchronize(stream));
}
