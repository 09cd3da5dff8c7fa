/* What CUDA knows of an address. Every call expects the device to be current. */
#pragma once

#include "runtime/device/device.h"

/* Idle threads of a few of XLA's kernels read, and ignore, up to this much past an array. */
enum { XRT_OVERREAD_BYTES = 4096 };

typedef struct {
  unsigned type; /* A CUmemorytype, or 0 if CUDA does not know the address. */
  int ordinal;   /* Of the GPU that it was allocated on. */
} xrt_address_info;

static inline xrt_memory xrt_address_memory(const xrt_address_info *info) {
  return info->type == CU_MEMORYTYPE_HOST ? XRT_MEMORY_PINNED_HOST : XRT_MEMORY_DEVICE;
}

static inline bool xrt_address_is_in(const xrt_address_info *info, xrt_memory memory) {
  return info->type && xrt_address_memory(info) == memory;
}

xrt_status xrt_device_query_address(const xrt_device *device, CUdeviceptr address, xrt_address_info *out_info,
                                    xrt_error *error);

/* The same for many addresses in a row. It must not be moved once it is open. */
typedef struct {
  xrt_address_info info;
  CUpointer_attribute attributes[2];
  void *values[2];
} xrt_address_query;

static inline void xrt_address_query_open(xrt_address_query *query) {
  xrt_address_info *info = &query->info;
  *query = (xrt_address_query){
      .attributes = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL},
      .values = {&info->type, &info->ordinal}};
}

static inline CUresult xrt_address_query_run(xrt_address_query *query, const xrt_driver *cuda,
                                             CUdeviceptr address) {
  return cuda->cuPointerGetAttributes(XRT_COUNT(query->values), query->attributes, query->values, address);
}

/* Whether this device's kernels can use the address as it is. */
bool xrt_device_can_address(const xrt_device *device, CUdeviceptr address);
/* Whether XRT_OVERREAD_BYTES past the buffer lie in the mapping of its last byte. A neighbouring mapping does
 * not count, as its owner can free it at any time. */
bool xrt_device_allows_overread(const xrt_device *device, xrt_buffer buffer);
