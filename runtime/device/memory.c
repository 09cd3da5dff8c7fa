/* Allocating, freeing and recognising the memory that a device can address. */
#include "runtime/device/device.h"

/* Idle threads of XLA's kernels read past the end of a buffer, which faults where a mapping ends. The
 * emulator allows those reads itself, and padding would hide stray writes from it. */
static size_t padded(const xrt_device *device, size_t size) {
  enum { OVERREAD_BYTES = 4096 };
  return device->source.is_emulator || size > SIZE_MAX - OVERREAD_BYTES ? size : size + OVERREAD_BYTES;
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
    status = XRT_CUDA(&device->cuda, error, cuMemHostAlloc, &host, size, flags);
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

xrt_status xrt_device_classify(const xrt_device *device, const void *address, bool *out_is_known,
                               xrt_memory *out_memory, xrt_error *error) {
  unsigned type = 0;
  CUresult result =
      device->cuda.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (uintptr_t)address);
  *out_is_known = result == CUDA_SUCCESS;
  *out_memory = type == CU_MEMORYTYPE_HOST ? XRT_MEMORY_PINNED_HOST : XRT_MEMORY_DEVICE;
  if (result == CUDA_ERROR_INVALID_VALUE) return XRT_OK;
  return xrt_driver_check(&device->cuda, result, "cuPointerGetAttribute", error);
}
