/* Buffers and streams, for applications that use no CUDA header. */
#include "runtime/base/options.h"
#include "runtime/device/addresses.h"

xrt_status xrt_buffer_allocate(xrt_device *device, xrt_memory memory, size_t size, xrt_buffer *out_buffer,
                               xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(out_buffer, error);
  *out_buffer = (xrt_buffer){0};
  XRT_REQUIRE(device, error);
  if (memory != XRT_MEMORY_DEVICE && memory != XRT_MEMORY_PINNED_HOST) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "%d is not an xrt_memory", (int)memory);
  }
  xrt_guard guard;
  CUdeviceptr address;
  XRT_TRY(xrt_device_enter(device, &guard, error));
  xrt_status status = xrt_device_allocate(device, memory, size, &address, error);
  xrt_device_leave(device, &guard);
  if (status == XRT_OK) *out_buffer = (xrt_buffer){xrt_pointer(address), size};
  return status;
}

void xrt_buffer_free(xrt_device *device, xrt_buffer buffer) {
  if (!device || !buffer.data || xrt_is_forked()) return;
  xrt_guard guard;
  xrt_address_info info;
  xrt_device_enter_to_release(device, &guard);
  if (xrt_device_query_address(device, (uintptr_t)buffer.data, &info, &(xrt_error){0}) == XRT_OK) {
    xrt_device_free(device, xrt_address_memory(&info), (uintptr_t)buffer.data);
  } else if (device->cuda.cuMemFree((uintptr_t)buffer.data) != CUDA_SUCCESS) {
    xrt_device_free(device, XRT_MEMORY_PINNED_HOST, (uintptr_t)buffer.data);
  }
  xrt_device_leave(device, &guard);
  xrt_partial_outputs_forget(&device->partial_outputs, buffer);
}

/* Returns once the copy is enqueued, or with `waits` once it has arrived. */
static xrt_status copy(xrt_device *device, xrt_buffer buffer, void *to, const void *from, size_t size,
                       xrt_stream stream, bool waits, xrt_error *error) {
  XRT_TRY(xrt_check_not_forked(error));
  if (size > buffer.size) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "cannot copy %zu bytes: the buffer has %zu", size,
                    buffer.size);
  }
  if (size == 0) return XRT_OK;
  if (!to || !from) return xrt_fail(error, XRT_INVALID_ARGUMENT, "cannot copy to or from NULL");
  xrt_guard guard;
  XRT_TRY(xrt_device_enter(device, &guard, error));
  xrt_status status =
      XRT_CUDA(&device->cuda, error, cuMemcpyAsync, (uintptr_t)to, (uintptr_t)from, size, stream);
  if (status == XRT_OK && waits) status = XRT_CUDA(&device->cuda, error, cuStreamSynchronize, stream);
  xrt_device_leave(device, &guard);
  return status;
}

xrt_status xrt_buffer_write(xrt_device *device, xrt_buffer buffer, const void *source, size_t size,
                            xrt_stream stream, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(device, error);
  XRT_TRY(copy(device, buffer, buffer.data, source, size, stream, true, error));
  xrt_partial_outputs_forget(&device->partial_outputs, (xrt_buffer){buffer.data, size});
  return XRT_OK;
}

xrt_status xrt_buffer_read(xrt_device *device, xrt_buffer buffer, void *destination, size_t size,
                           xrt_stream stream, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(device, error);
  XRT_TRY(copy(device, buffer, destination, buffer.data, size, stream, true, error));
  return xrt_partial_outputs_check(&device->partial_outputs, (xrt_buffer){buffer.data, size}, error);
}

xrt_status xrt_buffer_write_async(xrt_device *device, xrt_buffer buffer, const void *source, size_t size,
                                  xrt_stream stream, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(device, error);
  XRT_TRY(copy(device, buffer, buffer.data, source, size, stream, false, error));
  xrt_partial_outputs_forget(&device->partial_outputs, (xrt_buffer){buffer.data, size});
  return XRT_OK;
}

xrt_status xrt_buffer_read_async(xrt_device *device, xrt_buffer buffer, void *destination, size_t size,
                                 xrt_stream stream, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(device, error);
  XRT_TRY(copy(device, buffer, destination, buffer.data, size, stream, false, error));
  return xrt_partial_outputs_check(&device->partial_outputs, (xrt_buffer){buffer.data, size}, error);
}

xrt_status xrt_stream_synchronize(xrt_device *device, xrt_stream stream, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(device, error);
  xrt_guard guard;
  XRT_TRY(xrt_device_enter(device, &guard, error));
  xrt_status status = XRT_CUDA(&device->cuda, error, cuStreamSynchronize, stream);
  xrt_device_leave(device, &guard);
  return status == XRT_OK ? xrt_partial_outputs_check_stream(&device->partial_outputs, stream, error)
                          : status;
}

xrt_status xrt_stream_create(xrt_device *device, xrt_stream *out_stream, xrt_error *error) {
  XRT_ENSURE_ERROR(error);
  XRT_REQUIRE(out_stream, error);
  *out_stream = NULL;
  XRT_REQUIRE(device, error);
  xrt_guard guard;
  XRT_TRY(xrt_device_enter(device, &guard, error));
  xrt_status status = XRT_CUDA(&device->cuda, error, cuStreamCreate, out_stream, CU_STREAM_NON_BLOCKING);
  xrt_device_leave(device, &guard);
  return status;
}

void xrt_stream_destroy(xrt_device *device, xrt_stream stream) {
  if (!device || !stream || xrt_is_forked()) return;
  xrt_guard guard;
  xrt_device_enter_to_release(device, &guard);
  (void)device->cuda.cuStreamDestroy(stream);
  xrt_device_leave(device, &guard);
}
