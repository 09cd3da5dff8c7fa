/* Device memory, and the public helpers for buffers and streams. */
#include "runtime/base/options.h"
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
  if (!address) return;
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

xrt_status xrt_buffer_allocate(xrt_device *device, xrt_memory memory, size_t size, xrt_buffer *out_buffer,
                               xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(out_buffer, error);
  *out_buffer = (xrt_buffer){0};
  XRT_REQUIRE(device, error);
  if (memory != XRT_MEMORY_DEVICE && memory != XRT_MEMORY_PINNED_HOST) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "%d is not an xrt_memory", (int)memory);
  }
  xrt_visit visit;
  CUdeviceptr address;
  XRT_TRY(xrt_device_enter(device, &visit, error));
  xrt_status status = xrt_device_allocate(device, memory, size, &address, error);
  xrt_device_leave(device, &visit);
  if (status == XRT_OK) *out_buffer = (xrt_buffer){xrt_pointer(address), size};
  return status;
}

void xrt_buffer_free(xrt_device *device, xrt_buffer buffer) {
  if (!device || !buffer.data) return;
  xrt_visit visit;
  xrt_error ignored;
  bool is_known;
  xrt_memory memory;
  xrt_device_enter_to_release(device, &visit);
  (void)xrt_device_classify(device, buffer.data, &is_known, &memory, &ignored);
  xrt_device_free(device, memory, (uintptr_t)buffer.data);
  xrt_device_leave(device, &visit);
}

static xrt_status copy(xrt_device *device, xrt_buffer buffer, void *to, const void *from, size_t size,
                       xrt_stream stream, xrt_error *error) {
  if (size > buffer.size) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "cannot copy %zu bytes: the buffer has %zu", size,
                    buffer.size);
  }
  if (size == 0) return XRT_OK;
  if (!to || !from) return xrt_fail(error, XRT_INVALID_ARGUMENT, "cannot copy to or from NULL");
  xrt_visit visit;
  XRT_TRY(xrt_device_enter(device, &visit, error));
  xrt_status status =
      XRT_CUDA(&device->cuda, error, cuMemcpyAsync, (uintptr_t)to, (uintptr_t)from, size, stream);
  if (status == XRT_OK) status = XRT_CUDA(&device->cuda, error, cuStreamSynchronize, stream);
  xrt_device_leave(device, &visit);
  return status;
}

xrt_status xrt_buffer_write(xrt_device *device, xrt_buffer buffer, const void *source, size_t size,
                            xrt_stream stream, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(device, error);
  return copy(device, buffer, buffer.data, source, size, stream, error);
}

xrt_status xrt_buffer_read(xrt_device *device, xrt_buffer buffer, void *destination, size_t size,
                           xrt_stream stream, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(device, error);
  return copy(device, buffer, destination, buffer.data, size, stream, error);
}

xrt_status xrt_stream_create(xrt_device *device, xrt_stream *out_stream, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(out_stream, error);
  *out_stream = NULL;
  XRT_REQUIRE(device, error);
  xrt_visit visit;
  XRT_TRY(xrt_device_enter(device, &visit, error));
  xrt_status status = XRT_CUDA(&device->cuda, error, cuStreamCreate, out_stream, CU_STREAM_NON_BLOCKING);
  xrt_device_leave(device, &visit);
  return status;
}

void xrt_stream_destroy(xrt_device *device, xrt_stream stream) {
  if (!device || !stream) return;
  xrt_visit visit;
  xrt_device_enter_to_release(device, &visit);
  (void)device->cuda.cuStreamDestroy(stream);
  xrt_device_leave(device, &visit);
}
