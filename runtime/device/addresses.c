#include "runtime/device/addresses.h"

xrt_status xrt_device_query_address(const xrt_device *device, CUdeviceptr address, xrt_address_info *out_info,
                                    xrt_error *error) {
  xrt_address_query query;
  xrt_address_query_open(&query);
  CUresult result = xrt_address_query_run(&query, &device->cuda, address);
  *out_info = query.info;
  return xrt_driver_check(&device->cuda, result, "cuPointerGetAttributes", error);
}

bool xrt_device_can_address(const xrt_device *device, CUdeviceptr address) {
  const xrt_driver *cuda = &device->cuda;
  CUdeviceptr usable = 0;
  if (cuda->cuPointerGetAttribute(&usable, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, address) != CUDA_SUCCESS)
    return false;
  /* Memory from cuMemMap has one address for all devices, whether or not they were given access. */
  unsigned access = 0;
  bool is_denied =
      cuda->cuPointerGetAttribute(&access, CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, address) == CUDA_SUCCESS &&
      access == CU_POINTER_ATTRIBUTE_ACCESS_FLAG_NONE;
  return usable == address && !is_denied;
}

bool xrt_device_allows_overread(const xrt_device *device, xrt_buffer buffer) {
  const xrt_driver *cuda = &device->cuda;
  CUdeviceptr last = (uintptr_t)buffer.data + buffer.size - 1, start = 0;
  size_t size = 0;
  return cuda->cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, last) == CUDA_SUCCESS &&
         cuda->cuPointerGetAttribute(&size, CU_POINTER_ATTRIBUTE_MAPPING_SIZE, last) == CUDA_SUCCESS &&
         last + XRT_OVERREAD_BYTES < start + size;
}
