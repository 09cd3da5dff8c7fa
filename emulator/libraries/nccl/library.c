/* NCCL's version, error strings and allocator. */
#include <nccl.h>

#include "emulator/libraries/common/support.h"

EMU_EXPORT ncclResult_t ncclGetVersion(int *version) {
  EMU_ENTER(ncclInternalError);
  REQUIRE(version, ncclInvalidArgument, "the result pointer is null");
  *version = NCCL_VERSION_CODE;
  return ncclSuccess;
}

EMU_EXPORT const char *ncclGetErrorString(ncclResult_t result) {
  EMU_COUNT();
  return result == ncclSuccess ? "no error" : detail_or("an NCCL error");
}

EMU_EXPORT ncclResult_t ncclMemAlloc(void **ptr, size_t size) {
  EMU_ENTER(ncclUnhandledCudaError);
  REQUIRE(ptr, ncclInvalidArgument, "the result pointer is null");
  CUdeviceptr address = 0;
  if (size && cuMemAlloc(&address, size) != CUDA_SUCCESS) return ncclUnhandledCudaError;
  *ptr = (void *)address;
  return ncclSuccess;
}

EMU_EXPORT ncclResult_t ncclMemFree(void *ptr) {
  EMU_COUNT();
  return !ptr || cuMemFree((CUdeviceptr)ptr) == CUDA_SUCCESS ? ncclSuccess : ncclUnhandledCudaError;
}
