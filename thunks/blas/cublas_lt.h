/* cuBLASLt: its functions, and an executable's handle, which threads may share. */
#pragma once

#include <cublasLt.h>

#include "thunks/blas/cublas.h"

#define XRT_CUBLAS_LT_FUNCTIONS(X)                      \
  X(cublasLtCreate, XRT_REQUIRED)                       \
  X(cublasLtDestroy, XRT_REQUIRED)                      \
  X(cublasLtGetVersion, XRT_REQUIRED)                   \
  X(cublasLtGetStatusString, XRT_OPTIONAL)              \
  X(cublasLtMatrixLayoutCreate, XRT_REQUIRED)           \
  X(cublasLtMatrixLayoutDestroy, XRT_REQUIRED)          \
  X(cublasLtMatrixLayoutSetAttribute, XRT_REQUIRED)     \
  X(cublasLtMatmulDescCreate, XRT_REQUIRED)             \
  X(cublasLtMatmulDescDestroy, XRT_REQUIRED)            \
  X(cublasLtMatmulDescSetAttribute, XRT_REQUIRED)       \
  X(cublasLtMatmulPreferenceCreate, XRT_REQUIRED)       \
  X(cublasLtMatmulPreferenceDestroy, XRT_REQUIRED)      \
  X(cublasLtMatmulPreferenceSetAttribute, XRT_REQUIRED) \
  X(cublasLtMatmulAlgoGetHeuristic, XRT_REQUIRED)       \
  X(cublasLtMatmulAlgoInit, XRT_OPTIONAL)               \
  X(cublasLtMatmulAlgoConfigSetAttribute, XRT_OPTIONAL) \
  X(cublasLtMatmulAlgoCapGetAttribute, XRT_REQUIRED)    \
  X(cublasLtMatmulAlgoCheck, XRT_OPTIONAL)              \
  X(cublasLtMatmul, XRT_REQUIRED)

typedef struct {
  XRT_CUBLAS_LT_FUNCTIONS(XRT_FUNCTION_MEMBER)
} xrt_cublas_lt_functions;

typedef struct {
  const xrt_cublas_lt_functions *functions;
  cublasLtHandle_t handle;
} xrt_cublas_lt;

xrt_status xrt_cublas_lt_load(xrt_loader *loader, const xrt_cublas_lt **out_lt);

/* Calls a function and yields a status. */
#define XRT_CUBLAS_LT(lt, error, name, ...) \
  xrt_cublas_check((lt)->functions->cublasLtGetStatusString, (lt)->functions->name(__VA_ARGS__), #name, error)

/* Calls cublasLt<Kind>SetAttribute with a value of the type that the attribute is documented to have. */
#define XRT_CUBLAS_LT_SET(lt, error, kind, object, attribute, type, value)                          \
  XRT_CUBLAS_LT(lt, error, cublasLt##kind##SetAttribute, object, attribute, &(type){(type)(value)}, \
                sizeof(type))
