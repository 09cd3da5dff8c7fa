/* The detail of each thread's last error, and the calls that describe errors. */
#include <stdarg.h>
#include <stdio.h>

#include "emulator/driver/base.h"

static _Thread_local char detail[768];

int(emu_fail)(int status, const char *format, ...) {
  char text[sizeof detail];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  memcpy(detail, text, strlen(text) + 1);
  this_thread.last_status = status;
  return status;
}

const char *emu_error_detail(void) {
  return detail;
}

CUresult require_driver(uint64_t version, const char *feature) {
  if (settings.driver_version >= version) return CUDA_SUCCESS;
  return emu_fail(CUDA_ERROR_NOT_SUPPORTED, "%s needs driver version %d; this is %d", feature, (int)version,
                  (int)settings.driver_version);
}

#define NAMED(error) \
  { CUDA_ERROR_##error, "CUDA_ERROR_" #error }

/* The errors that the emulator can return. */
static const struct {
  CUresult error;
  const char *name;
} error_names[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS"},
    NAMED(INVALID_VALUE),
    NAMED(OUT_OF_MEMORY),
    NAMED(NOT_INITIALIZED),
    NAMED(NO_DEVICE),
    NAMED(INVALID_DEVICE),
    NAMED(INVALID_IMAGE),
    NAMED(INVALID_CONTEXT),
    NAMED(NO_BINARY_FOR_GPU),
    NAMED(INVALID_PTX),
    NAMED(INVALID_HANDLE),
    NAMED(ILLEGAL_STATE),
    NAMED(LOSSY_QUERY),
    NAMED(NOT_FOUND),
    NAMED(NOT_READY),
    NAMED(ILLEGAL_ADDRESS),
    NAMED(LAUNCH_OUT_OF_RESOURCES),
    NAMED(LAUNCH_TIMEOUT),
    NAMED(PEER_ACCESS_ALREADY_ENABLED),
    NAMED(PEER_ACCESS_NOT_ENABLED),
    NAMED(CONTEXT_IS_DESTROYED),
    NAMED(ASSERT),
    NAMED(HOST_MEMORY_ALREADY_REGISTERED),
    NAMED(HOST_MEMORY_NOT_REGISTERED),
    NAMED(ILLEGAL_INSTRUCTION),
    NAMED(MISALIGNED_ADDRESS),
    NAMED(LAUNCH_FAILED),
    NAMED(COOPERATIVE_LAUNCH_TOO_LARGE),
    NAMED(NOT_PERMITTED),
    NAMED(NOT_SUPPORTED),
    NAMED(STREAM_CAPTURE_UNSUPPORTED),
    NAMED(STREAM_CAPTURE_INVALIDATED),
    NAMED(STREAM_CAPTURE_MERGE),
    NAMED(STREAM_CAPTURE_UNMATCHED),
    NAMED(STREAM_CAPTURE_UNJOINED),
    NAMED(STREAM_CAPTURE_ISOLATION),
    NAMED(STREAM_CAPTURE_IMPLICIT),
    NAMED(CAPTURED_EVENT),
    NAMED(STREAM_CAPTURE_WRONG_THREAD),
    NAMED(GRAPH_EXEC_UPDATE_FAILURE),
    NAMED(INVALID_CLUSTER_SIZE),
    NAMED(UNKNOWN),
};

static CUresult name_error(CUresult error, const char **out_name) {
  if (!out_name) return CUDA_ERROR_INVALID_VALUE;
  *out_name = NULL;
  for (size_t i = 0; i < COUNT_OF(error_names); i++) {
    if (error_names[i].error == error) *out_name = error_names[i].name;
  }
  return *out_name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

EMU_EXPORT CUresult cuGetErrorName(CUresult error, const char **out_name) {
  ENTER_CLEANUP();
  return name_error(error, out_name);
}

EMU_EXPORT CUresult cuGetErrorString(CUresult error, const char **out_text) {
  ENTER_CLEANUP();
  if (!out_text || error == CUDA_SUCCESS || (int)error != this_thread.last_status) {
    return name_error(error, out_text);
  }
  *out_text = detail;
  return CUDA_SUCCESS;
}
