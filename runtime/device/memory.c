/* Allocating, freeing and recognising the memory that a device can address. */
#include "runtime/device/device.h"

/* Padding would hide stray writes from the emulator, so there it is added only where the mapping, which ends
 * at a multiple of 2 MiB as a GPU's does, would leave too little. */
static size_t padded(const xrt_device *device, size_t size) {
  enum { PAGE_BYTES = 2 << 20 };
  bool has_room = device->source.is_emulator && -size % PAGE_BYTES >= XRT_OVERREAD_BYTES;
  return has_room || size > SIZE_MAX - XRT_OVERREAD_BYTES ? size : size + XRT_OVERREAD_BYTES;
}

xrt_status xrt_device_allocate(const xrt_device *device, xrt_memory memory, size_t size,
                               CUdeviceptr *out_address, xrt_error *error) {
  *out_address = 0;
  if (size == 0) return XRT_OK;
  CUdeviceptr address = 0;
  xrt_status status;
  if (memory == XRT_MEMORY_DEVICE) {
    status = XRT_CUDA(&device->cuda, error, cuMemAlloc, &address, padded(device, size));
  } else {
    void *host = NULL;
    unsigned flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
    status = XRT_CUDA(&device->cuda, error, cuMemHostAlloc, &host, padded(device, size), flags);
    address = (uintptr_t)host;
  }
  if (status != XRT_OK) {
    const char *kind = memory == XRT_MEMORY_DEVICE ? "device" : "pinned host";
    xrt_error_prefix(error, "allocating %zu bytes of %s memory", size, kind);
    return status;
  }
  *out_address = address;
  return XRT_OK;
}

void xrt_device_free(const xrt_device *device, xrt_memory memory, CUdeviceptr address) {
  if (!address || xrt_is_forked()) return;
  const xrt_driver *cuda = &device->cuda;
  (void)(memory == XRT_MEMORY_DEVICE ? cuda->cuMemFree(address) : cuda->cuMemFreeHost(xrt_pointer(address)));
}

xrt_status xrt_device_query_address(const xrt_device *device, CUdeviceptr address, xrt_address_info *out_info,
                                    xrt_error *error) {
  static CUpointer_attribute attributes[] = {
      CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
      CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  unsigned type = 0;
  int ordinal = 0;
  CUdeviceptr start = 0;
  size_t size = 0;
  void *values[] = {&type, &ordinal, &start, &size};
  XRT_TRY(
      XRT_CUDA(&device->cuda, error, cuPointerGetAttributes, XRT_COUNT(values), attributes, values, address));
  *out_info =
      (xrt_address_info){.is_known = type != 0,
                         .memory = type == CU_MEMORYTYPE_HOST ? XRT_MEMORY_PINNED_HOST : XRT_MEMORY_DEVICE,
                         .ordinal = ordinal,
                         .end = start + size};
  return XRT_OK;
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
