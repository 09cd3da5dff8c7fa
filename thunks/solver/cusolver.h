/* cuSOLVER: its functions, and a scope's handle. */
#pragma once

/* NVIDIA has deprecated the sparse solver, which jaxlib still calls. */
#define DISABLE_CUSOLVER_DEPRECATED
#include <cusolverDn.h>
#include <cusolverSp.h>

#include "runtime/device/scope.h"

/* A routine has one name for real types and may have another for complex ones. */
#define XRT_CUSOLVER_TYPED(X, real, complex) \
  X(cusolverDnS##real, XRT_REQUIRED)         \
  X(cusolverDnD##real, XRT_REQUIRED)         \
  X(cusolverDnC##complex, XRT_REQUIRED)      \
  X(cusolverDnZ##complex, XRT_REQUIRED)

#define XRT_CUSOLVER_SIZED(X, real, complex) \
  XRT_CUSOLVER_TYPED(X, real, complex)       \
  XRT_CUSOLVER_TYPED(X, real##_bufferSize, complex##_bufferSize)

#define XRT_CUSOLVER_GENERIC(X, name, need) X(cusolverDnX##name, need) X(cusolverDnX##name##_bufferSize, need)

#define XRT_CUSOLVER_FUNCTIONS(X)                     \
  X(cusolverDnCreate, XRT_REQUIRED)                   \
  X(cusolverDnDestroy, XRT_REQUIRED)                  \
  X(cusolverDnSetStream, XRT_REQUIRED)                \
  X(cusolverDnCreateParams, XRT_REQUIRED)             \
  X(cusolverDnDestroyParams, XRT_REQUIRED)            \
  X(cusolverDnCreateSyevjInfo, XRT_REQUIRED)          \
  X(cusolverDnDestroySyevjInfo, XRT_REQUIRED)         \
  X(cusolverDnCreateGesvdjInfo, XRT_REQUIRED)         \
  X(cusolverDnDestroyGesvdjInfo, XRT_REQUIRED)        \
  XRT_CUSOLVER_SIZED(X, potrf, potrf)                 \
  XRT_CUSOLVER_TYPED(X, potrfBatched, potrfBatched)   \
  XRT_CUSOLVER_SIZED(X, getrf, getrf)                 \
  XRT_CUSOLVER_SIZED(X, geqrf, geqrf)                 \
  XRT_CUSOLVER_SIZED(X, orgqr, ungqr)                 \
  XRT_CUSOLVER_SIZED(X, ormqr, unmqr)                 \
  XRT_CUSOLVER_SIZED(X, sytrd, hetrd)                 \
  XRT_CUSOLVER_SIZED(X, syevj, heevj)                 \
  XRT_CUSOLVER_SIZED(X, syevjBatched, heevjBatched)   \
  XRT_CUSOLVER_SIZED(X, gesvdj, gesvdj)               \
  XRT_CUSOLVER_SIZED(X, gesvdjBatched, gesvdjBatched) \
  XRT_CUSOLVER_GENERIC(X, syevd, XRT_REQUIRED)        \
  XRT_CUSOLVER_GENERIC(X, syevBatched, XRT_OPTIONAL)  \
  XRT_CUSOLVER_GENERIC(X, gesvd, XRT_REQUIRED)        \
  XRT_CUSOLVER_GENERIC(X, gesvdp, XRT_REQUIRED)       \
  XRT_CUSOLVER_GENERIC(X, geev, XRT_OPTIONAL)         \
  X(cusolverSpCreate, XRT_OPTIONAL)                   \
  X(cusolverSpDestroy, XRT_OPTIONAL)                  \
  X(cusolverSpSetStream, XRT_OPTIONAL)                \
  X(cusolverSpScsrlsvqr, XRT_OPTIONAL)                \
  X(cusolverSpDcsrlsvqr, XRT_OPTIONAL)                \
  X(cusolverSpCcsrlsvqr, XRT_OPTIONAL)                \
  X(cusolverSpZcsrlsvqr, XRT_OPTIONAL)

typedef struct {
  XRT_CUSOLVER_FUNCTIONS(XRT_FUNCTION_MEMBER)
} xrt_cusolver_functions;

typedef struct {
  const xrt_cusolver_functions *functions;
  cusolverDnHandle_t handle;
  /* Each has cuSOLVER's default settings. */
  cusolverDnParams_t settings;
  syevjInfo_t eigen_settings;
  gesvdjInfo_t singular_settings;
} xrt_cusolver;

xrt_status xrt_cusolver_share(xrt_scope *scope, const xrt_cusolver **out_cusolver, xrt_error *error);

xrt_status xrt_cusolver_check(cusolverStatus_t result, const char *call, xrt_error *error);

/* Calls a function with the handle as its first argument, and yields a status. */
#define XRT_CUSOLVER(cusolver, error, name, ...) \
  xrt_cusolver_check((cusolver)->functions->name((cusolver)->handle, __VA_ARGS__), #name, error)

/* The same for the version of a routine that suits the type. Pass data as void pointers. */
#define XRT_CUSOLVER_FOR(type, cusolver, error, real, complex, ...)                            \
  ((type) == XRT_TYPE_F32   ? XRT_CUSOLVER(cusolver, error, cusolverDnS##real, __VA_ARGS__)    \
   : (type) == XRT_TYPE_F64 ? XRT_CUSOLVER(cusolver, error, cusolverDnD##real, __VA_ARGS__)    \
   : (type) == XRT_TYPE_C64 ? XRT_CUSOLVER(cusolver, error, cusolverDnC##complex, __VA_ARGS__) \
                            : XRT_CUSOLVER(cusolver, error, cusolverDnZ##complex, __VA_ARGS__))
