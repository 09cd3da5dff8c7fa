/* The CUDA runtime, on top of the emulated driver. Its error codes and attributes have the driver's numbers.
 */
#ifndef XRT_EMULATOR_CUDART_CUDART_H
#define XRT_EMULATOR_CUDART_CUDART_H

#include <cuda_runtime_api.h>

#include "emulator/driver/library.h"

/* Declares and begins an exported function that no C header of the build declares. */
#define UNDECLARED(type, name, ...)  \
  EMU_EXPORT type name(__VA_ARGS__); \
  type name(__VA_ARGS__)

/* Keeps a failure for cudaGetLastError. */
cudaError_t remember(CUresult status);

/* The runtime gives a thread that has no context that of device 0. */
#define IN_CONTEXT(call) \
  (emu_current_device() < 0 && cudaSetDevice(0) ? cudaPeekAtLastError() : remember(call))

#endif
