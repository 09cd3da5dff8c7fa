/* The CUDA driver API. The required functions are those of CUDA 12.0. */
#pragma once

#include <cuda.h>

#include "runtime/device/library.h"

/* Newer headers select a version of this call that drivers before 12.8 lack. */
#undef cuEventElapsedTime
CUresult CUDAAPI cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end);

#define XRT_DRIVER_FUNCTIONS(X)                       \
  X(cuInit, XRT_REQUIRED)                             \
  X(cuDriverGetVersion, XRT_REQUIRED)                 \
  X(cuGetErrorName, XRT_REQUIRED)                     \
  X(cuGetErrorString, XRT_REQUIRED)                   \
  X(cuDeviceGet, XRT_REQUIRED)                        \
  X(cuDeviceGetCount, XRT_REQUIRED)                   \
  X(cuDeviceGetName, XRT_REQUIRED)                    \
  X(cuDeviceGetAttribute, XRT_REQUIRED)               \
  X(cuDeviceTotalMem, XRT_REQUIRED)                   \
  X(cuDeviceGetPCIBusId, XRT_REQUIRED)                \
  X(cuDeviceCanAccessPeer, XRT_REQUIRED)              \
  X(cuDevicePrimaryCtxRetain, XRT_REQUIRED)           \
  X(cuDevicePrimaryCtxRelease, XRT_REQUIRED)          \
  X(cuCtxGetCurrent, XRT_REQUIRED)                    \
  X(cuCtxPushCurrent, XRT_REQUIRED)                   \
  X(cuCtxPopCurrent, XRT_REQUIRED)                    \
  X(cuCtxSynchronize, XRT_REQUIRED)                   \
  X(cuCtxEnablePeerAccess, XRT_REQUIRED)              \
  X(cuThreadExchangeStreamCaptureMode, XRT_REQUIRED)  \
  X(cuMemGetInfo, XRT_REQUIRED)                       \
  X(cuMemAlloc, XRT_REQUIRED)                         \
  X(cuMemFree, XRT_REQUIRED)                          \
  X(cuMemHostAlloc, XRT_REQUIRED)                     \
  X(cuMemFreeHost, XRT_REQUIRED)                      \
  X(cuPointerGetAttributes, XRT_REQUIRED)             \
  X(cuPointerGetAttribute, XRT_REQUIRED)              \
  X(cuMemcpyAsync, XRT_REQUIRED)                      \
  X(cuMemcpyHtoDAsync, XRT_REQUIRED)                  \
  X(cuMemcpyDtoHAsync, XRT_REQUIRED)                  \
  X(cuMemcpyDtoDAsync, XRT_REQUIRED)                  \
  X(cuMemcpy2DAsync, XRT_REQUIRED)                    \
  X(cuMemsetD8Async, XRT_REQUIRED)                    \
  X(cuMemsetD32Async, XRT_REQUIRED)                   \
  X(cuModuleLoadDataEx, XRT_REQUIRED)                 \
  X(cuModuleUnload, XRT_REQUIRED)                     \
  X(cuModuleGetFunction, XRT_REQUIRED)                \
  X(cuModuleGetGlobal, XRT_REQUIRED)                  \
  X(cuFuncGetAttribute, XRT_REQUIRED)                 \
  X(cuFuncSetAttribute, XRT_REQUIRED)                 \
  X(cuLaunchKernelEx, XRT_REQUIRED)                   \
  X(cuLaunchHostFunc, XRT_REQUIRED)                   \
  X(cuTensorMapEncodeTiled, XRT_REQUIRED)             \
  X(cuStreamCreate, XRT_REQUIRED)                     \
  X(cuStreamDestroy, XRT_REQUIRED)                    \
  X(cuStreamQuery, XRT_REQUIRED)                      \
  X(cuStreamSynchronize, XRT_REQUIRED)                \
  X(cuStreamWaitEvent, XRT_REQUIRED)                  \
  X(cuStreamIsCapturing, XRT_REQUIRED)                \
  X(cuStreamBeginCapture, XRT_REQUIRED)               \
  X(cuStreamEndCapture, XRT_REQUIRED)                 \
  X(cuEventCreate, XRT_REQUIRED)                      \
  X(cuEventDestroy, XRT_REQUIRED)                     \
  X(cuEventRecord, XRT_REQUIRED)                      \
  X(cuEventQuery, XRT_REQUIRED)                       \
  X(cuEventSynchronize, XRT_REQUIRED)                 \
  X(cuEventElapsedTime, XRT_REQUIRED)                 \
  X(cuGraphCreate, XRT_REQUIRED)                      \
  X(cuGraphGetNodes, XRT_REQUIRED)                    \
  X(cuGraphDestroy, XRT_REQUIRED)                     \
  X(cuGraphAddKernelNode, XRT_REQUIRED)               \
  X(cuGraphAddMemcpyNode, XRT_REQUIRED)               \
  X(cuGraphAddMemsetNode, XRT_REQUIRED)               \
  X(cuGraphAddEmptyNode, XRT_REQUIRED)                \
  X(cuGraphAddChildGraphNode, XRT_REQUIRED)           \
  X(cuGraphKernelNodeSetAttribute, XRT_REQUIRED)      \
  X(cuGraphInstantiateWithFlags, XRT_REQUIRED)        \
  X(cuGraphUpload, XRT_REQUIRED)                      \
  X(cuGraphLaunch, XRT_REQUIRED)                      \
  X(cuGraphExecDestroy, XRT_REQUIRED)                 \
  X(cuGraphExecKernelNodeSetParams, XRT_REQUIRED)     \
  X(cuGraphExecMemcpyNodeSetParams, XRT_REQUIRED)     \
  X(cuGraphExecMemsetNodeSetParams, XRT_REQUIRED)     \
  X(cuGraphExecChildGraphNodeSetParams, XRT_REQUIRED) \
  X(cuCtxRecordEvent, XRT_OPTIONAL)                   \
  X(cuStreamGetCaptureInfo, XRT_OPTIONAL)             \
  X(cuStreamUpdateCaptureDependencies, XRT_OPTIONAL)  \
  X(cuGraphAddNode_v2, XRT_OPTIONAL)                  \
  X(cuGraphConditionalHandleCreate, XRT_OPTIONAL)     \
  X(cuFuncGetParamInfo, XRT_OPTIONAL)

typedef struct {
  XRT_DRIVER_FUNCTIONS(XRT_FUNCTION_MEMBER)
} xrt_driver;

extern const xrt_library xrt_driver_library;

/* Fills in the error for a failed call, with the status that tells the caller how to recover. */
void xrt_driver_error(const xrt_driver *cuda, CUresult result, const char *call, xrt_error *error)
    __attribute__((cold));

static inline xrt_status xrt_driver_check(const xrt_driver *cuda, CUresult result, const char *call,
                                          xrt_error *error) {
  if (__builtin_expect(result == CUDA_SUCCESS, 1)) return XRT_OK;
  xrt_driver_error(cuda, result, call, error);
  if (error->status == XRT_OK) __builtin_unreachable();
  return error->status;
}

/* Calls the driver and yields a status. */
#define XRT_CUDA(cuda, error, name, ...) xrt_driver_check(cuda, (cuda)->name(__VA_ARGS__), #name, error)

static inline void *xrt_pointer(CUdeviceptr address) {
  return (void *)(uintptr_t)address;
}
