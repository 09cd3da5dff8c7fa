/* Allocating and freeing the memory that a device can address. */
#include "runtime/device/addresses.h"
#include "runtime/device/release.h"

/* Padding would hide stray writes from the emulator, so there it is added only where the mapping, which ends
 * at a multiple of 2 MiB as a GPU's does, would leave too little. */
static size_t padded(const xrt_device *device, size_t size) {
  enum { PAGE_BYTES = 2 << 20 };
  bool has_room = device->source.is_emulator && -size % PAGE_BYTES >= XRT_OVERREAD_BYTES;
  return has_room || size > SIZE_MAX - XRT_OVERREAD_BYTES ? size : size + XRT_OVERREAD_BYTES;
}

static xrt_status allocate(const xrt_device *device, xrt_memory memory, size_t size, CUdeviceptr *out_address,
                           xrt_error *error) {
  if (memory == XRT_MEMORY_DEVICE) return XRT_CUDA(&device->cuda, error, cuMemAlloc, out_address, size);
  void *host = NULL;
  XRT_TRY(XRT_CUDA(&device->cuda, error, cuMemHostAlloc, &host, size,
                   CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
  *out_address = (uintptr_t)host;
  return XRT_OK;
}

xrt_status xrt_device_allocate(const xrt_device *device, xrt_memory memory, size_t size,
                               CUdeviceptr *out_address, xrt_error *error) {
  *out_address = 0;
  if (size == 0) return XRT_OK;
  CUdeviceptr address = 0;
  xrt_error attempt;
  xrt_status status = allocate(device, memory, padded(device, size), &address, &attempt);
  if (status == XRT_OUT_OF_MEMORY && xrt_device_release_deferred(device)) {
    status = allocate(device, memory, padded(device, size), &address, &attempt);
  }
  if (status != XRT_OK) {
    *error = attempt;
    const char *kind = memory == XRT_MEMORY_DEVICE ? "device" : "pinned host";
    xrt_error_prefix(error, "allocating %zu bytes of %s memory", size, kind);
    return status;
  }
  *out_address = address;
  return XRT_OK;
}

void xrt_device_free(const xrt_device *device, xrt_memory memory, CUdeviceptr address) {
  if (!address || xrt_is_forked()) return;
  xrt_device_release(device,
                     memory == XRT_MEMORY_DEVICE ? XRT_RELEASE_DEVICE_MEMORY : XRT_RELEASE_PINNED_MEMORY,
                     xrt_pointer(address));
}
