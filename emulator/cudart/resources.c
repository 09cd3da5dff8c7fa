/* The CUDA runtime's devices, memory and streams, which use each device's primary context. */
#include <pthread.h>
#include <string.h>

#include "emulator/cudart/cudart.h"

#define MAX_DEVICES 32

static CUresult primary_context(int device, CUcontext *out_context) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static CUcontext contexts[MAX_DEVICES];
  if (device < 0 || device >= MAX_DEVICES) return CUDA_ERROR_INVALID_DEVICE;
  CUresult status = cuInit(0);
  pthread_mutex_lock(&mutex);
  if (status == CUDA_SUCCESS && !contexts[device])
    status = cuDevicePrimaryCtxRetain(&contexts[device], device);
  *out_context = contexts[device];
  pthread_mutex_unlock(&mutex);
  return status;
}

EMU_EXPORT cudaError_t cudaSetDevice(int device) {
  CUcontext context;
  const CUresult status = primary_context(device, &context);
  return remember(status == CUDA_SUCCESS ? cuCtxSetCurrent(context) : status);
}

/* CUDA 12's name. Its struct agrees with later ones up to `minor`, and only those fields are filled in. */
UNDECLARED(cudaError_t, cudaGetDeviceProperties_v2, struct cudaDeviceProp *out, int device) {
  enum { CUDA_12_SIZE = 1032 };
  memset(out, 0, CUDA_12_SIZE);
  CUresult status = cuInit(0);
  if (status == CUDA_SUCCESS) status = cuDeviceGetName(out->name, sizeof out->name, device);
  if (status == CUDA_SUCCESS) status = cuDeviceTotalMem(&out->totalGlobalMem, device);
  if (status != CUDA_SUCCESS) return remember(status);
  const cudaError_t error = cudaDeviceGetAttribute(&out->major, cudaDevAttrComputeCapabilityMajor, device);
  return error ? error : cudaDeviceGetAttribute(&out->minor, cudaDevAttrComputeCapabilityMinor, device);
}

EMU_EXPORT cudaError_t cudaDeviceCanAccessPeer(int *out_can, int device, int peer) {
  return IN_CONTEXT(cuDeviceCanAccessPeer(out_can, device, peer));
}

EMU_EXPORT cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  CUcontext context;
  const CUresult status = primary_context(peer, &context);
  return IN_CONTEXT(status == CUDA_SUCCESS ? cuCtxEnablePeerAccess(context, flags) : status);
}

EMU_EXPORT cudaError_t cudaMalloc(void **out_address, size_t bytes) {
  *out_address = NULL;
  return bytes ? IN_CONTEXT(cuMemAlloc((CUdeviceptr *)out_address, bytes)) : cudaSuccess;
}

EMU_EXPORT cudaError_t cudaFree(void *address) {
  return IN_CONTEXT(address ? cuMemFree((uintptr_t)address) : CUDA_SUCCESS);
}

EMU_EXPORT cudaError_t cudaHostAlloc(void **out_address, size_t bytes, unsigned flags) {
  return IN_CONTEXT(cuMemHostAlloc(out_address, bytes, flags));
}

EMU_EXPORT cudaError_t cudaFreeHost(void *address) {
  return IN_CONTEXT(address ? cuMemFreeHost(address) : CUDA_SUCCESS);
}

EMU_EXPORT cudaError_t cudaMemcpy(void *target, const void *source, size_t bytes, enum cudaMemcpyKind kind) {
  return IN_CONTEXT(cuMemcpy((uintptr_t)target, (uintptr_t)source, bytes));
}

EMU_EXPORT cudaError_t cudaStreamCreate(cudaStream_t *out_stream) {
  return IN_CONTEXT(cuStreamCreate(out_stream, CU_STREAM_DEFAULT));
}

EMU_EXPORT cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return remember(cuStreamDestroy(stream));
}

EMU_EXPORT cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned *out_flags) {
  return IN_CONTEXT(cuStreamGetFlags(stream, out_flags));
}
