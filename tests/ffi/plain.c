/* Legacy handlers and callbacks, in C. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xrt.h>

void XlaCustomCallStatusSetFailure(void *status, const char *message, size_t length);
void XlaCustomCallStatusSetSuccess(void *status);

XRT_API void copy_bytes(CUstream stream, void **buffers, const char *opaque, size_t length);
XRT_API void fail_with_host_status(CUstream stream, void **buffers, const char *opaque, size_t length,
                                   void *status);
XRT_API xrt_callback add_index, give_up;

/* The opaque text is the number of bytes. */
void copy_bytes(CUstream stream, void **buffers, const char *opaque, size_t length) {
  size_t size = strtoul(opaque, NULL, 10);
  if (cuMemcpyDtoDAsync((CUdeviceptr)buffers[1], (CUdeviceptr)buffers[0], size, stream)) abort();
}

void fail_with_host_status(CUstream stream, void **buffers, const char *opaque, size_t length, void *status) {
  XlaCustomCallStatusSetFailure(status, opaque, length);
  if (strcmp(opaque, "never mind") == 0) XlaCustomCallStatusSetSuccess(status);
}

/* Each result is its argument, of bytes, plus the callback's index and the element's position. */
bool add_index(void *user, const xrt_callback_call *call, xrt_error *error) {
  for (size_t i = 0; i < call->result_count; i++) {
    const uint8_t *from = call->arguments[i].data;
    uint8_t *to = call->result_data[i];
    for (size_t j = 0; j < call->results[i].size; j++) to[j] = (uint8_t)(from[j] + call->index + j);
  }
  return true;
}

bool give_up(void *user, const xrt_callback_call *call, xrt_error *error) {
  (void)snprintf(error->message, sizeof error->message, "%zu arguments are too many", call->argument_count);
  return false;
}
