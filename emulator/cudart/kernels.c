/* Kernels that nvcc has compiled into a program. They register at start-up, and load at their first use. */
#include <fatbinary_section.h>
#include <pthread.h>
#include <stdlib.h>

#include "emulator/cudart/cudart.h"

#define MAX_DEVICES 32

typedef struct {
  const __fatBinC_Wrapper_t *wrapper;
  CUmodule modules[MAX_DEVICES];
} binary;

typedef struct kernel {
  struct kernel *next;
  const void *host_function;
  const char *name;
  binary *home;
} kernel;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static kernel *kernels;

UNDECLARED(binary *, __cudaRegisterFatBinary, const __fatBinC_Wrapper_t *wrapper) {
  binary *added = calloc(1, sizeof *added);
  if (added) added->wrapper = wrapper;
  return added;
}

UNDECLARED(void, __cudaRegisterFunction, binary *home, const void *host_function, char *unused,
           const char *name) {
  kernel *added = home ? malloc(sizeof *added) : NULL;
  if (!added) return;
  pthread_mutex_lock(&mutex);
  *added = (kernel){kernels, host_function, name, home};
  kernels = added;
  pthread_mutex_unlock(&mutex);
}

UNDECLARED(void, __cudaRegisterFatBinaryEnd, binary *home) {}
UNDECLARED(void, __cudaUnregisterFatBinary, binary *home) {}

static CUresult load(const binary *source, CUmodule *out_module) {
  /* Lazy loading is allowed under capture. */
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  cuThreadExchangeStreamCaptureMode(&mode);
  const CUresult status = cuModuleLoadFatBinary(out_module, source->wrapper->data);
  cuThreadExchangeStreamCaptureMode(&mode);
  return status;
}

/* `symbol` is a kernel's host function. */
static CUresult find_function(const void *symbol, CUfunction *out_function) {
  CUdevice device;
  CUresult status = cuCtxGetDevice(&device);
  if (status != CUDA_SUCCESS) return status;
  pthread_mutex_lock(&mutex);
  const kernel *found = kernels;
  while (found && found->host_function != symbol) found = found->next;
  if (found) {
    CUmodule *module = &found->home->modules[device];
    if (!*module) status = load(found->home, module);
    if (status == CUDA_SUCCESS) status = cuModuleGetFunction(out_function, *module, found->name);
  } else {
    status = emu_fail(CUDA_ERROR_NOT_FOUND, "%p is not a registered kernel", symbol);
  }
  pthread_mutex_unlock(&mutex);
  return status;
}

#define FIND(function, symbol)                                  \
  CUfunction function = NULL;                                   \
  const CUresult lookup = find_function((symbol), &(function)); \
  if (lookup != CUDA_SUCCESS) return remember(lookup)

EMU_EXPORT cudaError_t cudaGetFuncBySymbol(cudaFunction_t *out_function, const void *symbol) {
  return remember(find_function(symbol, out_function));
}

UNDECLARED(cudaError_t, __cudaGetKernel, const void **out_kernel, const void *symbol) {
  *out_kernel = symbol;
  return cudaSuccess;
}

EMU_EXPORT cudaError_t cudaFuncSetAttribute(const void *symbol, enum cudaFuncAttribute attribute, int value) {
  FIND(function, symbol);
  return remember(cuFuncSetAttribute(function, (CUfunction_attribute)attribute, value));
}

EMU_EXPORT cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *out, const void *symbol) {
  FIND(function, symbol);
  int shared_bytes = 0;
  *out = (struct cudaFuncAttributes){0};
  cuFuncGetAttribute(&shared_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
  out->sharedSizeBytes = (size_t)shared_bytes;
  cuFuncGetAttribute(&out->maxThreadsPerBlock, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function);
  cuFuncGetAttribute(&out->maxDynamicSharedSizeBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                     function);
  cuFuncGetAttribute(&out->numRegs, CU_FUNC_ATTRIBUTE_NUM_REGS, function);
  cuFuncGetAttribute(&out->binaryVersion, CU_FUNC_ATTRIBUTE_BINARY_VERSION, function);
  cuFuncGetAttribute(&out->ptxVersion, CU_FUNC_ATTRIBUTE_PTX_VERSION, function);
  return cudaSuccess;
}

EMU_EXPORT cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *out_blocks,
                                                                              const void *symbol, int threads,
                                                                              size_t shared_bytes,
                                                                              unsigned flags) {
  FIND(function, symbol);
  return remember(cuOccupancyMaxActiveBlocksPerMultiprocessor(out_blocks, function, threads, shared_bytes));
}

/* kernel<<<...>>>() hands its configuration to the kernel's host function through these two. */
static _Thread_local cudaLaunchConfig_t pushed;

UNDECLARED(unsigned, __cudaPushCallConfiguration, dim3 grid, dim3 block, size_t shared_bytes,
           CUstream stream) {
  pushed = (cudaLaunchConfig_t){grid, block, shared_bytes, stream};
  return 0;
}

UNDECLARED(cudaError_t, __cudaPopCallConfiguration, dim3 *grid, dim3 *block, size_t *shared_bytes,
           CUstream *stream) {
  *grid = pushed.gridDim;
  *block = pushed.blockDim;
  *shared_bytes = pushed.dynamicSmemBytes;
  *stream = pushed.stream;
  return cudaSuccess;
}

EMU_EXPORT cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *launch, const void *symbol,
                                           void **arguments) {
  FIND(function, symbol);
  const dim3 grid = launch->gridDim;
  const dim3 block = launch->blockDim;
  const CUlaunchConfig config = {grid.x,
                                 grid.y,
                                 grid.z,
                                 block.x,
                                 block.y,
                                 block.z,
                                 (unsigned)launch->dynamicSmemBytes,
                                 launch->stream,
                                 (CUlaunchAttribute *)launch->attrs,
                                 launch->numAttrs};
  return remember(cuLaunchKernelEx(&config, function, arguments, NULL));
}

EMU_EXPORT cudaError_t cudaLaunchKernel(const void *symbol, dim3 grid, dim3 block, void **arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernelExC(&(cudaLaunchConfig_t){grid, block, shared_bytes, stream}, symbol, arguments);
}

UNDECLARED(cudaError_t, __cudaLaunchKernel, const void *symbol, dim3 grid, dim3 block, void **arguments,
           size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(symbol, grid, block, arguments, shared_bytes, stream);
}
