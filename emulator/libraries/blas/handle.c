#include "emulator/libraries/blas/handle.h"

#include <cublasLt.h>

static const char handle_kind[] = "cuBLAS handle";

enum { VERSION = CUBLAS_VER_MAJOR * 10000 + CUBLAS_VER_MINOR * 100 + CUBLAS_VER_PATCH };

static cublasStatus_t check_valid(cublasHandle_t handle) {
  return library_handle_is_valid(handle, handle_kind) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

static cublasStatus_t check_query(cublasHandle_t handle, const void *result) {
  REQUIRE(result, CUBLAS_STATUS_INVALID_VALUE, "the result pointer is null");
  return check_valid(handle);
}

cublasStatus_t blas_check_handle(cublasHandle_t handle) {
  TRY(check_valid(handle));
  return library_handle_is_current(&handle->base) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t blas_read_coefficient(cublasHandle_t handle, const char *name, const void *address,
                                     element_type type, coefficient *result) {
  return coefficient_read(name, address, type, handle->pointer_mode == CUBLAS_POINTER_MODE_DEVICE, result);
}

unsigned blas_capture_flags(cublasHandle_t handle) {
  return handle->has_workspace ? 0 : EMU_CAPTURES_ALLOCATION;
}

cublasStatus_t blas_status(CUresult result) {
  switch (result) {
    case CUDA_SUCCESS:
      return CUBLAS_STATUS_SUCCESS;
    case CUDA_ERROR_INVALID_VALUE:
      return CUBLAS_STATUS_INVALID_VALUE;
    case CUDA_ERROR_OUT_OF_MEMORY:
      return CUBLAS_STATUS_ALLOC_FAILED;
    default:
      return CUBLAS_STATUS_EXECUTION_FAILED;
  }
}

void blas_trace_matrix(const char *key, const void *address, cudaDataType type, int leading_dimension,
                       long long stride) {
  emu_trace_text(",\"%s\":{\"ptr\":", key);
  emu_trace_pointer_value(address);
  emu_trace_text(",\"type\":%d,\"ld\":%d,\"stride\":%lld}", type, leading_dimension, stride);
}

void blas_trace_handle(cublasHandle_t handle) {
  emu_trace_int("math_mode", handle->math_mode);
  emu_trace_pointer("workspace", handle->workspace);
  emu_trace_int("workspace_bytes", (long long)handle->workspace_bytes);
}

EMU_EXPORT cublasStatus_t cublasCreate(cublasHandle_t *handle) {
  EMU_ENTER(CUBLAS_STATUS_ALLOC_FAILED);
  REQUIRE(handle, CUBLAS_STATUS_INVALID_VALUE, "the result pointer is null");
  *handle = library_handle_create(handle_kind, sizeof **handle);
  return *handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

EMU_EXPORT cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  EMU_COUNT();
  TRY(check_valid(handle));
  library_handle_destroy(&handle->base);
  return CUBLAS_STATUS_SUCCESS;
}

/* As the manual says, this returns the handle to the default workspace pool. */
EMU_EXPORT cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t streamId) {
  EMU_ENTER(CUBLAS_STATUS_INTERNAL_ERROR);
  TRY(check_valid(handle));
  handle->base.stream = streamId;
  handle->has_workspace = false;
  handle->workspace = NULL;
  handle->workspace_bytes = 0;
  return CUBLAS_STATUS_SUCCESS;
}

EMU_EXPORT cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t *streamId) {
  EMU_ENTER(CUBLAS_STATUS_INTERNAL_ERROR);
  TRY(check_query(handle, streamId));
  *streamId = handle->base.stream;
  return CUBLAS_STATUS_SUCCESS;
}

EMU_EXPORT cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace,
                                             size_t workspaceSizeInBytes) {
  EMU_ENTER(CUBLAS_STATUS_INTERNAL_ERROR);
  TRY(check_valid(handle));
  REQUIRE(is_aligned(workspace, BLAS_WORKSPACE_ALIGNMENT), CUBLAS_STATUS_INVALID_VALUE,
          "the workspace at %p is not aligned to %d bytes", workspace, BLAS_WORKSPACE_ALIGNMENT);
  handle->has_workspace = true;
  handle->workspace = workspace;
  handle->workspace_bytes = workspaceSizeInBytes;
  return CUBLAS_STATUS_SUCCESS;
}

EMU_EXPORT cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  EMU_ENTER(CUBLAS_STATUS_INTERNAL_ERROR);
  TRY(check_valid(handle));
  unsigned flags = CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION | CUBLAS_FP64_EMULATED_FIXEDPOINT_MATH;
  REQUIRE((mode & ~flags) <= CUBLAS_FP32_EMULATED_BF16X9_MATH, CUBLAS_STATUS_INVALID_VALUE,
          "%d is not a math mode", mode);
  handle->math_mode = mode;
  return CUBLAS_STATUS_SUCCESS;
}

EMU_EXPORT cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t *mode) {
  EMU_ENTER(CUBLAS_STATUS_INTERNAL_ERROR);
  TRY(check_query(handle, mode));
  *mode = handle->math_mode;
  return CUBLAS_STATUS_SUCCESS;
}

EMU_EXPORT cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode) {
  EMU_ENTER(CUBLAS_STATUS_INTERNAL_ERROR);
  TRY(check_valid(handle));
  REQUIRE(mode == CUBLAS_POINTER_MODE_HOST || mode == CUBLAS_POINTER_MODE_DEVICE, CUBLAS_STATUS_INVALID_VALUE,
          "%d is not a pointer mode", mode);
  handle->pointer_mode = mode;
  return CUBLAS_STATUS_SUCCESS;
}

EMU_EXPORT cublasStatus_t cublasGetPointerMode(cublasHandle_t handle, cublasPointerMode_t *mode) {
  EMU_ENTER(CUBLAS_STATUS_INTERNAL_ERROR);
  TRY(check_query(handle, mode));
  *mode = handle->pointer_mode;
  return CUBLAS_STATUS_SUCCESS;
}

EMU_EXPORT cublasStatus_t cublasGetVersion(cublasHandle_t handle, int *version) {
  EMU_ENTER(CUBLAS_STATUS_INTERNAL_ERROR);
  REQUIRE(version, CUBLAS_STATUS_INVALID_VALUE, "the result pointer is null");
  *version = VERSION;
  return CUBLAS_STATUS_SUCCESS;
}

EMU_EXPORT size_t cublasLtGetVersion(void) {
  EMU_COUNT();
  return VERSION;
}

static cublasStatus_t get_property(libraryPropertyType type, int *value) {
  bool is_known = version_property(type, CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR, CUBLAS_VER_PATCH, value);
  return is_known ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

EMU_EXPORT cublasStatus_t cublasGetProperty(libraryPropertyType type, int *value) {
  EMU_ENTER(CUBLAS_STATUS_INTERNAL_ERROR);
  return get_property(type, value);
}

EMU_EXPORT cublasStatus_t cublasLtGetProperty(libraryPropertyType type, int *value) {
  EMU_ENTER(CUBLAS_STATUS_INTERNAL_ERROR);
  return get_property(type, value);
}

static const char *status_name(cublasStatus_t status) {
  static const char *const names[] = {
      [CUBLAS_STATUS_SUCCESS] = "CUBLAS_STATUS_SUCCESS",
      [CUBLAS_STATUS_NOT_INITIALIZED] = "CUBLAS_STATUS_NOT_INITIALIZED",
      [CUBLAS_STATUS_ALLOC_FAILED] = "CUBLAS_STATUS_ALLOC_FAILED",
      [CUBLAS_STATUS_INVALID_VALUE] = "CUBLAS_STATUS_INVALID_VALUE",
      [CUBLAS_STATUS_ARCH_MISMATCH] = "CUBLAS_STATUS_ARCH_MISMATCH",
      [CUBLAS_STATUS_MAPPING_ERROR] = "CUBLAS_STATUS_MAPPING_ERROR",
      [CUBLAS_STATUS_EXECUTION_FAILED] = "CUBLAS_STATUS_EXECUTION_FAILED",
      [CUBLAS_STATUS_INTERNAL_ERROR] = "CUBLAS_STATUS_INTERNAL_ERROR",
      [CUBLAS_STATUS_NOT_SUPPORTED] = "CUBLAS_STATUS_NOT_SUPPORTED",
      [CUBLAS_STATUS_LICENSE_ERROR] = "CUBLAS_STATUS_LICENSE_ERROR",
  };
  return (size_t)status < COUNT_OF(names) && names[status] ? names[status] : "an unknown cuBLAS status";
}

static const char *status_string(cublasStatus_t status) {
  return status == CUBLAS_STATUS_SUCCESS ? "success" : detail_or(status_name(status));
}

EMU_EXPORT const char *cublasGetStatusName(cublasStatus_t status) {
  EMU_COUNT();
  return status_name(status);
}

EMU_EXPORT const char *cublasLtGetStatusName(cublasStatus_t status) {
  EMU_COUNT();
  return status_name(status);
}

EMU_EXPORT const char *cublasGetStatusString(cublasStatus_t status) {
  EMU_COUNT();
  return status_string(status);
}

EMU_EXPORT const char *cublasLtGetStatusString(cublasStatus_t status) {
  EMU_COUNT();
  return status_string(status);
}
