/* libxrt_legacy.so: the two functions that legacy custom calls expect of their host. They are not in libxrt,
 * where they would clash with XLA's own in a process that has both. */
#include <xrt.h>

XRT_API void XlaCustomCallStatusSetFailure(void *status, const char *message, size_t length);
XRT_API void XlaCustomCallStatusSetSuccess(void *status);

void XlaCustomCallStatusSetFailure(void *status, const char *message, size_t length) {
  xrt_legacy_status_set(status, length ? message : "", length);
}

void XlaCustomCallStatusSetSuccess(void *status) {
  xrt_legacy_status_set(status, NULL, 0);
}
