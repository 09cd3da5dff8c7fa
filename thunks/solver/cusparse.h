/* cuSPARSE: its functions, and a scope's handle. */
#pragma once

#include <cusparse.h>

#include "runtime/device/scope.h"

#define XRT_CUSPARSE_SIZED(X, letter, name) \
  X(cusparse##letter##name, XRT_REQUIRED) X(cusparse##letter##name##_bufferSizeExt, XRT_REQUIRED)

#define XRT_CUSPARSE_TYPED(X, name) \
  XRT_CUSPARSE_SIZED(X, S, name)    \
  XRT_CUSPARSE_SIZED(X, D, name)    \
  XRT_CUSPARSE_SIZED(X, C, name)    \
  XRT_CUSPARSE_SIZED(X, Z, name)

#define XRT_CUSPARSE_FUNCTIONS(X)          \
  X(cusparseCreate, XRT_REQUIRED)          \
  X(cusparseDestroy, XRT_REQUIRED)         \
  X(cusparseSetStream, XRT_REQUIRED)       \
  X(cusparseGetErrorString, XRT_REQUIRED)  \
  X(cusparseCreateMatDescr, XRT_REQUIRED)  \
  X(cusparseDestroyMatDescr, XRT_REQUIRED) \
  XRT_CUSPARSE_TYPED(X, gtsv2)             \
  XRT_CUSPARSE_TYPED(X, gtsv2StridedBatch)

typedef struct {
  XRT_CUSPARSE_FUNCTIONS(XRT_FUNCTION_MEMBER)
} xrt_cusparse_functions;

typedef struct {
  const xrt_cusparse_functions *functions;
  cusparseHandle_t handle;
  cusparseMatDescr_t general_matrix; /* With indices from zero. */
} xrt_cusparse;

extern const xrt_library xrt_cusparse_library;

xrt_status xrt_cusparse_share(xrt_scope *scope, const xrt_cusparse **out_cusparse, xrt_error *error);

xrt_status xrt_cusparse_check(const xrt_cusparse *cusparse, cusparseStatus_t result, const char *call,
                              xrt_error *error);

/* Calls a function with the handle as its first argument, and yields a status. */
#define XRT_CUSPARSE(cusparse, error, name, ...) \
  xrt_cusparse_check(cusparse, (cusparse)->functions->name((cusparse)->handle, __VA_ARGS__), #name, error)

/* The same for the version of a routine that suits the type. Pass data as void pointers. */
#define XRT_CUSPARSE_FOR(type, library, error, name, ...)                                \
  ((type) == XRT_TYPE_F32   ? XRT_CUSPARSE(library, error, cusparseS##name, __VA_ARGS__) \
   : (type) == XRT_TYPE_F64 ? XRT_CUSPARSE(library, error, cusparseD##name, __VA_ARGS__) \
   : (type) == XRT_TYPE_C64 ? XRT_CUSPARSE(library, error, cusparseC##name, __VA_ARGS__) \
                            : XRT_CUSPARSE(library, error, cusparseZ##name, __VA_ARGS__))
