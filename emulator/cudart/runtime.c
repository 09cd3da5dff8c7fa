/* The CUDA runtime's questions about devices. Its error codes and attributes have the driver's numbers.
 * Kernels that are compiled into a program carry no PTX for these devices, so they cannot be launched. */
#include <cuda_runtime_api.h>

#include "emulator/driver/library.h"

#define FORWARD(call) ((cudaError_t)(cuInit(0) == CUDA_SUCCESS ? (call) : cuInit(0)))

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
  return FORWARD(cuMemGetInfo(out_free, out_total));
}

EMU_EXPORT const char *cudaGetErrorString(cudaError_t error) {
  const char *text;
  return cuGetErrorString((CUresult)error, &text) == CUDA_SUCCESS ? text : "unknown error";
}

EMU_EXPORT cudaError_t cudaGetFuncBySymbol(cudaFunction_t *out_function, const void *symbol) {
  EMU_COUNT();
  return (cudaError_t)emu_fail(cudaErrorNoKernelImageForDevice,
                               "the emulator cannot run kernels compiled into a program");
}

/* Every error is returned by the call that meets it. */

EMU_EXPORT cudaError_t cudaPeekAtLastError(void) {
  EMU_COUNT();
  return cudaSuccess;
}

EMU_EXPORT cudaError_t cudaGetLastError(void) {
  EMU_COUNT();
  return cudaSuccess;
}
