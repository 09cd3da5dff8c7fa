/* NCCL's functions, and its names for XLA's types. */
#pragma once

#include <nccl.h>

#include "runtime/device/device.h"

#define XRT_NCCL_FUNCTIONS(X)             \
  X(ncclGetErrorString, XRT_REQUIRED)     \
  X(ncclGetLastError, XRT_REQUIRED)       \
  X(ncclGetUniqueId, XRT_REQUIRED)        \
  X(ncclCommInitRankConfig, XRT_REQUIRED) \
  X(ncclCommSplit, XRT_REQUIRED)          \
  X(ncclCommCount, XRT_REQUIRED)          \
  X(ncclCommCuDevice, XRT_REQUIRED)       \
  X(ncclCommGetAsyncError, XRT_REQUIRED)  \
  X(ncclCommFinalize, XRT_REQUIRED)       \
  X(ncclCommDestroy, XRT_REQUIRED)        \
  X(ncclCommAbort, XRT_REQUIRED)          \
  X(ncclGroupStart, XRT_REQUIRED)         \
  X(ncclGroupEnd, XRT_REQUIRED)           \
  X(ncclAllGather, XRT_REQUIRED)          \
  X(ncclAllReduce, XRT_REQUIRED)          \
  X(ncclReduceScatter, XRT_REQUIRED)      \
  X(ncclBroadcast, XRT_REQUIRED)          \
  X(ncclReduce, XRT_OPTIONAL)             \
  X(ncclSend, XRT_REQUIRED)               \
  X(ncclRecv, XRT_REQUIRED)               \
  X(ncclAlltoAll, XRT_OPTIONAL)

typedef struct {
  XRT_NCCL_FUNCTIONS(XRT_FUNCTION_MEMBER)
} xrt_nccl;

xrt_status xrt_nccl_load(xrt_device *device, const xrt_nccl **out_nccl, xrt_error *error);

/* ncclInProgress counts as success: the caller then waits for the communicator. */
xrt_status xrt_nccl_check(const xrt_nccl *nccl, ncclResult_t result, const char *call, xrt_error *error);
#define XRT_NCCL(nccl, error, name, ...) xrt_nccl_check(nccl, (nccl)->name(__VA_ARGS__), #name, error)

/* False if NCCL cannot move, or reduce, elements of the type. */
bool xrt_nccl_type(xrt_type type, bool is_reduced, ncclDataType_t *out_type);

/* A complex number is two of NCCL's elements. */
static inline size_t xrt_nccl_count(xrt_type type, size_t count) {
  return type == XRT_TYPE_C64 || type == XRT_TYPE_C128 ? 2 * count : count;
}
