/* cuBLAS: its functions, and a context's handle. */
#pragma once

#include <cublas_v2.h>

#include "runtime/thunk/decoder.h"
#include "runtime/thunk/loader.h"
#include "runtime/thunk/run.h"

#define XRT_CUBLAS_TYPED(X, name) \
  X(cublasS##name, XRT_REQUIRED)  \
  X(cublasD##name, XRT_REQUIRED)  \
  X(cublasC##name, XRT_REQUIRED)  \
  X(cublasZ##name, XRT_REQUIRED)

#define XRT_CUBLAS_FACTORIZATIONS(X, letter) \
  X(cublas##letter##getrfBatched, XRT_OPTIONAL) X(cublas##letter##geqrfBatched, XRT_OPTIONAL)

#define XRT_CUBLAS_FUNCTIONS(X)               \
  X(cublasCreate, XRT_REQUIRED)               \
  X(cublasDestroy, XRT_REQUIRED)              \
  X(cublasGetStatusString, XRT_OPTIONAL)      \
  X(cublasSetStream, XRT_REQUIRED)            \
  X(cublasSetWorkspace, XRT_REQUIRED)         \
  X(cublasGemmEx, XRT_REQUIRED)               \
  X(cublasGemmStridedBatchedEx, XRT_REQUIRED) \
  XRT_CUBLAS_FACTORIZATIONS(X, S)             \
  XRT_CUBLAS_FACTORIZATIONS(X, D)             \
  XRT_CUBLAS_FACTORIZATIONS(X, C)             \
  XRT_CUBLAS_FACTORIZATIONS(X, Z)             \
  XRT_CUBLAS_TYPED(X, scal)                   \
  XRT_CUBLAS_TYPED(X, trsm)                   \
  XRT_CUBLAS_TYPED(X, trsmBatched)

typedef struct {
  XRT_CUBLAS_FUNCTIONS(XRT_FUNCTION_MEMBER)
} xrt_cublas_functions;

typedef struct {
  const xrt_cublas_functions *functions;
  cublasHandle_t handle;
} xrt_cublas;

enum {
  XRT_CUBLAS_WORKSPACE_ALIGNMENT = 256,
  XRT_CUBLAS_WORKSPACE_BYTES = 4 << 20 /* Used when XLA gave the thunk no workspace. */
};

/* Loads the library, and unless `size` is 0 makes xrt_run_workspace that large. */
xrt_status xrt_cublas_load(xrt_loader *loader, size_t size);

/* A thunk kind's `prepare`, whose state is the context's one xrt_cublas. */
xrt_status xrt_cublas_prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                              void **out_state);

/* Points the handle at the run's stream and a workspace. Without one, cuBLAS would share its own among
 * parallel branches, and put allocation nodes into graphs. */
xrt_status xrt_cublas_begin(xrt_run *run, const xrt_cublas *cublas, CUdeviceptr workspace, size_t size);

/* Fills in the error for a failed call of cuBLAS or cuBLASLt. `describe` may be NULL. */
xrt_status xrt_cublas_fail(const char *(*describe)(cublasStatus_t), cublasStatus_t result, const char *call,
                           xrt_error *error) __attribute__((cold));

static inline xrt_status xrt_cublas_check(const char *(*describe)(cublasStatus_t), cublasStatus_t result,
                                          const char *call, xrt_error *error) {
  return result == CUBLAS_STATUS_SUCCESS ? XRT_OK : xrt_cublas_fail(describe, result, call, error);
}

/* Calls a function with the handle as its first argument, and yields a status. */
#define XRT_CUBLAS(cublas, error, name, ...)                   \
  xrt_cublas_check((cublas)->functions->cublasGetStatusString, \
                   (cublas)->functions->name((cublas)->handle, __VA_ARGS__), #name, error)

/* The same for the one of cublasS<name>, D, C and Z that suits the type. Pass data as void pointers. */
#define XRT_CUBLAS_FOR(type, cublas, error, name, ...)                              \
  ((type) == XRT_TYPE_F32   ? XRT_CUBLAS(cublas, error, cublasS##name, __VA_ARGS__) \
   : (type) == XRT_TYPE_F64 ? XRT_CUBLAS(cublas, error, cublasD##name, __VA_ARGS__) \
   : (type) == XRT_TYPE_C64 ? XRT_CUBLAS(cublas, error, cublasC##name, __VA_ARGS__) \
                            : XRT_CUBLAS(cublas, error, cublasZ##name, __VA_ARGS__))

static inline bool xrt_cublas_has_routines_for(xrt_type type) {
  return type == XRT_TYPE_F32 || type == XRT_TYPE_F64 || type == XRT_TYPE_C64 || type == XRT_TYPE_C128;
}
