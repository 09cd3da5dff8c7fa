/* GPUs, their memory and their streams. */
#ifndef XRT_DEVICE_H
#define XRT_DEVICE_H

#include "base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Devices: a GPU's primary context and the CUDA libraries. ---- */

typedef struct xrt_device xrt_device;

typedef enum xrt_backend {
  XRT_BACKEND_GPU = 0,      /* The libcuda.so.1 that the dynamic loader finds. */
  XRT_BACKEND_EMULATOR = 1, /* CUDA on the CPU. */
  XRT_BACKEND_AUTO = 2      /* The emulator if the machine has no driver or no GPU. */
} xrt_backend;

typedef struct xrt_device_options {
  size_t struct_size;
  xrt_backend backend;
  int32_t ordinal;
  /* Where libxrt_emulator.so is. By default beside libxrt, or for a static link in the program's ../lib,
   * and then wherever the dynamic loader looks. */
  const char *emulator_folder;
  /* Folders, with colons between them, that hold cuBLAS and NVIDIA's other libraries, or the wheels of those,
   * as site-packages/nvidia does. By default $XRT_LIBRARY_PATH. A library that the process has loaded comes
   * before these; after them come the dynamic loader's folders, $CUDA_HOME and /usr/local/cuda. */
  const char *library_path;
} xrt_device_options;

typedef struct xrt_device_info {
  const char *name;
  xrt_backend backend; /* Never XRT_BACKEND_AUTO. */
  int32_t ordinal;
  int32_t device_count; /* Of this backend, on this machine. */
  int32_t compute_major, compute_minor;
  int32_t driver_version; /* As CUDA counts: 12080 is 12.8. */
  size_t memory_bytes;
} xrt_device_info;

XRT_API XRT_CHECKED xrt_status xrt_device_open(const xrt_device_options *options, xrt_device **out_device,
                                               xrt_error *error);
XRT_API void xrt_device_destroy(xrt_device *device);
XRT_API const xrt_device_info *xrt_device_get_info(const xrt_device *device);

/* The same type as CUstream and cudaStream_t. NULL is CUDA's legacy default stream. */
typedef struct CUstream_st *xrt_stream;

/* An address that the device can use, from any allocator, and how many bytes lie there. */
typedef struct xrt_buffer {
  void *data;
  size_t size;
} xrt_buffer;

/* Helpers for programs that use no CUDA header. */
XRT_API XRT_CHECKED xrt_status xrt_stream_create(xrt_device *device, xrt_stream *out_stream,
                                                 xrt_error *error);
XRT_API void xrt_stream_destroy(xrt_device *device, xrt_stream stream);
XRT_API XRT_CHECKED xrt_status xrt_stream_synchronize(xrt_device *device, xrt_stream stream,
                                                      xrt_error *error);
XRT_API XRT_CHECKED xrt_status xrt_buffer_allocate(xrt_device *device, xrt_memory memory, size_t size,
                                                   xrt_buffer *out_buffer, xrt_error *error);
XRT_API void xrt_buffer_free(xrt_device *device, xrt_buffer buffer);
/* Copy `size` bytes after the work already on the stream, and return when they have arrived. Reading an
 * output of a request that was cut short gives its error, unless xrt_wait has. */
XRT_API XRT_CHECKED xrt_status xrt_buffer_write(xrt_device *device, xrt_buffer buffer, const void *source,
                                                size_t size, xrt_stream stream, xrt_error *error);
XRT_API XRT_CHECKED xrt_status xrt_buffer_read(xrt_device *device, xrt_buffer buffer, void *destination,
                                               size_t size, xrt_stream stream, xrt_error *error);
/* The same copies, which return at once if the host's side is XRT_MEMORY_PINNED_HOST. Leave that memory alone
 * until xrt_stream_synchronize has returned, which also fails if a request on the stream was cut short. */
XRT_API XRT_CHECKED xrt_status xrt_buffer_write_async(xrt_device *device, xrt_buffer buffer,
                                                      const void *source, size_t size, xrt_stream stream,
                                                      xrt_error *error);
XRT_API XRT_CHECKED xrt_status xrt_buffer_read_async(xrt_device *device, xrt_buffer buffer, void *destination,
                                                     size_t size, xrt_stream stream, xrt_error *error);

#ifdef __cplusplus
}
#endif

#endif
