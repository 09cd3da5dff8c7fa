/* A CUDA driver with no GPU. cuDNN's deviceless mode loads each kernel that it compiles before it finishes a
 * plan, so this accepts kernels. It runs nothing. */
#include <cuda.h>

static char handle;

CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jitOptions,
                           void **jitOptionsValues, unsigned int numJitOptions,
                           CUlibraryOption *libraryOptions, void **libraryOptionValues,
                           unsigned int numLibraryOptions) {
  *library = (CUlibrary)&handle;
  return CUDA_SUCCESS;
}

CUresult cuLibraryUnload(CUlibrary library) {
  return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernel(CUkernel *pKernel, CUlibrary library, const char *name) {
  *pKernel = (CUkernel)&handle;
  return CUDA_SUCCESS;
}

CUresult cuKernelSetAttribute(CUfunction_attribute attrib, int val, CUkernel kernel, CUdevice dev) {
  return CUDA_SUCCESS;
}

CUresult cuKernelGetAttribute(int *pi, CUfunction_attribute attrib, CUkernel kernel, CUdevice dev) {
  *pi = 0;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **pStr) {
  *pStr = "CUDA_ERROR_NO_DEVICE";
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **pStr) {
  *pStr = "this machine has no CUDA driver";
  return CUDA_SUCCESS;
}
