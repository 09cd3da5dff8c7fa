/* Legacy custom calls that go wrong. The first buffer of each is one 32-bit word. */
#include <cuda.h>
#include <stdint.h>
#include <unistd.h>

typedef void handler(CUstream stream, void **buffers, const char *opaque, size_t length);
handler differ_in_graphs, never_return;

void differ_in_graphs(CUstream stream, void **buffers, const char *opaque, size_t length) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  (void)cuStreamIsCapturing(stream, &status);
  (void)cuMemsetD32Async((uintptr_t)buffers[0], status == CU_STREAM_CAPTURE_STATUS_NONE ? 1 : 2, 1, stream);
}

void never_return(CUstream stream, void **buffers, const char *opaque, size_t length) {
  for (;;) pause();
}
