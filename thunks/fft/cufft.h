/* cuFFT's functions. */
#pragma once

#include <cufft.h>

#include "runtime/device/library.h"

#define XRT_CUFFT_FUNCTIONS(X)            \
  X(cufftCreate, XRT_REQUIRED)            \
  X(cufftDestroy, XRT_REQUIRED)           \
  X(cufftSetAutoAllocation, XRT_REQUIRED) \
  X(cufftMakePlanMany64, XRT_REQUIRED)    \
  X(cufftSetWorkArea, XRT_REQUIRED)       \
  X(cufftSetStream, XRT_REQUIRED)         \
  X(cufftExecC2C, XRT_REQUIRED)           \
  X(cufftExecR2C, XRT_REQUIRED)           \
  X(cufftExecC2R, XRT_REQUIRED)           \
  X(cufftExecZ2Z, XRT_REQUIRED)           \
  X(cufftExecD2Z, XRT_REQUIRED)           \
  X(cufftExecZ2D, XRT_REQUIRED)

typedef struct {
  XRT_CUFFT_FUNCTIONS(XRT_FUNCTION_MEMBER)
} xrt_cufft;

xrt_status xrt_cufft_check(cufftResult result, const char *call, xrt_error *error);

/* Calls a function and yields a status. */
#define XRT_CUFFT(cufft, error, name, ...) xrt_cufft_check((cufft)->name(__VA_ARGS__), #name, error)
