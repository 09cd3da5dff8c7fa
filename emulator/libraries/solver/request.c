#include "emulator/libraries/solver/request.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { HOST_WORKSPACE_BYTES = 256, WORKSPACE_BLOCK = 32 };

static const char handle_kind[] = "cuSOLVER handle";
const char solver_syevj_settings[] = "syevjInfo_t", solver_gesvdj_settings[] = "gesvdjInfo_t";
static const char solver_generic_settings[] = "cusolverDnParams_t";

static cusolverStatus_t check_handle(cusolverDnHandle_t handle) {
  return library_handle_is_valid(handle, handle_kind) ? CUSOLVER_STATUS_SUCCESS
                                                      : CUSOLVER_STATUS_NOT_INITIALIZED;
}

void solver_require(solver_request *request, bool condition, const char *rule) {
  if (!condition && !request->status) request->status = emu_fail(CUSOLVER_STATUS_INVALID_VALUE, "%s", rule);
}

void solver_set_triangle(solver_request *request, cublasFillMode_t uplo) {
  solver_require(request, (unsigned)uplo <= CUBLAS_FILL_MODE_UPPER, "uplo must be lower or upper");
  request->work.operands.lower = uplo == CUBLAS_FILL_MODE_LOWER;
}

void solver_set_job(solver_request *request, cusolverEigMode_t job) {
  solver_require(request, (unsigned)job <= CUSOLVER_EIG_MODE_VECTOR, "jobz must be NOVECTOR or VECTOR");
  request->work.operands.wants_vectors = job == CUSOLVER_EIG_MODE_VECTOR;
}

void solver_require_settings(solver_request *request, const void *settings, const char *kind) {
  solver_require(request, settings && *(const char *const *)settings == kind,
                 "params is not a settings object of this routine");
}

solver_request solver_with_types(solver_request request, cusolverDnParams_t params, cudaDataType values_type,
                                 cudaDataType compute_type) {
  const factor_operands *operands = &request.work.operands;
  element_type real = element_part_type(operands->a.type);
  if (params) solver_require_settings(&request, params, solver_generic_settings);
  solver_require(
      &request,
      (real == ELEMENT_F32 || real == ELEMENT_F64) && element_from_cuda(values_type) == real &&
          element_from_cuda(compute_type) == operands->a.type,
      "A and the computation must share a type of single or double precision, and the values be its reals");
  return request;
}

static cusolverStatus_t check(cusolverDnHandle_t handle, const solver_request *request,
                              int64_t *workspace_count) {
  TRY(check_handle(handle));
  TRY(request->status);
  const factorisation *work = &request->work;
  const matrix *a = &work->operands.a;
  if (!matrix_has_valid_shape(a)) return CUSOLVER_STATUS_INVALID_VALUE;
  REQUIRE(work->batch_count >= 1, CUSOLVER_STATUS_INVALID_VALUE, "the batch size must be positive");
  size_t count = saturating_size(saturating_size(1, a->rows, a->columns), work->batch_count, WORKSPACE_BLOCK);
  REQUIRE(count <= INT32_MAX, CUSOLVER_STATUS_INVALID_VALUE, "the problem is too large");
  *workspace_count = a->is_pointer_array ? 0 : (int64_t)count;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t solver_query(cusolverDnHandle_t handle, solver_request request, int *workspace_count) {
  int64_t needed;
  TRY(check(handle, &request, &needed));
  REQUIRE(workspace_count, CUSOLVER_STATUS_INVALID_VALUE, "the result pointer is null");
  *workspace_count = (int)needed;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t solver_run(const char *name, cusolverDnHandle_t handle, solver_request request,
                            void *workspace, int64_t workspace_count, int *info) {
  int64_t needed;
  TRY(check(handle, &request, &needed));
  if (!library_handle_is_current(&handle->base)) return CUSOLVER_STATUS_EXECUTION_FAILED;
  factorisation *work = &request.work;
  size_t size = element_size(work->operands.a.type);
  REQUIRE(workspace_count >= needed && is_aligned(workspace, size), CUSOLVER_STATUS_INVALID_VALUE,
          "%s needs an aligned workspace of %" PRId64 " elements, and has %" PRId64 " at %p", name, needed,
          workspace_count, workspace);
  work->workspace = workspace;
  work->workspace_bytes = needed * size;
  work->operands.info = matrix_result("info", info, ELEMENT_I32, 1, 1, 1);
  CUresult result = factorisation_submit(name, work, handle->base.stream);
  if (result == CUDA_SUCCESS && request.waits_for_device) result = emu_synchronize(handle->base.stream);
  if (result == CUDA_SUCCESS) return CUSOLVER_STATUS_SUCCESS;
  return result == CUDA_ERROR_INVALID_VALUE ? CUSOLVER_STATUS_INVALID_VALUE
                                            : CUSOLVER_STATUS_EXECUTION_FAILED;
}

cusolverStatus_t solver_query_bytes(cusolverDnHandle_t handle, solver_request request, size_t *device_bytes,
                                    size_t *host_bytes) {
  int count;
  TRY(solver_query(handle, request, &count));
  REQUIRE(device_bytes && host_bytes, CUSOLVER_STATUS_INVALID_VALUE, "a result pointer is null");
  *device_bytes = count * element_size(request.work.operands.a.type);
  *host_bytes = HOST_WORKSPACE_BYTES;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t solver_run_bytes(const char *name, cusolverDnHandle_t handle, solver_request request,
                                  void *workspace, size_t device_bytes, void *host_workspace,
                                  size_t host_bytes, int *info) {
  REQUIRE(host_workspace && host_bytes >= HOST_WORKSPACE_BYTES, CUSOLVER_STATUS_INVALID_VALUE,
          "%s needs a host workspace of %d bytes", name, HOST_WORKSPACE_BYTES);
  workspace_scribble(host_workspace, HOST_WORKSPACE_BYTES);
  return solver_run(name, handle, request, workspace,
                    (int64_t)(device_bytes / element_size(request.work.operands.a.type)), info);
}

EMU_EXPORT cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t *handle) {
  EMU_ENTER(CUSOLVER_STATUS_ALLOC_FAILED);
  REQUIRE(handle, CUSOLVER_STATUS_INVALID_VALUE, "the result pointer is null");
  *handle = library_handle_create(handle_kind, sizeof **handle);
  return *handle ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_NOT_INITIALIZED;
}

EMU_EXPORT cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle) {
  EMU_COUNT();
  TRY(check_handle(handle));
  library_handle_destroy(&handle->base);
  return CUSOLVER_STATUS_SUCCESS;
}

EMU_EXPORT cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t streamId) {
  EMU_ENTER(CUSOLVER_STATUS_INTERNAL_ERROR);
  TRY(check_handle(handle));
  handle->base.stream = streamId;
  return CUSOLVER_STATUS_SUCCESS;
}

EMU_EXPORT cusolverStatus_t cusolverDnGetStream(cusolverDnHandle_t handle, cudaStream_t *streamId) {
  EMU_ENTER(CUSOLVER_STATUS_INTERNAL_ERROR);
  TRY(check_handle(handle));
  REQUIRE(streamId, CUSOLVER_STATUS_INVALID_VALUE, "the result pointer is null");
  *streamId = handle->base.stream;
  return CUSOLVER_STATUS_SUCCESS;
}

EMU_EXPORT cusolverStatus_t cusolverGetVersion(int *version) {
  EMU_ENTER(CUSOLVER_STATUS_INTERNAL_ERROR);
  REQUIRE(version, CUSOLVER_STATUS_INVALID_VALUE, "the result pointer is null");
  *version = CUSOLVER_VERSION;
  return CUSOLVER_STATUS_SUCCESS;
}

EMU_EXPORT cusolverStatus_t cusolverGetProperty(libraryPropertyType type, int *value) {
  EMU_ENTER(CUSOLVER_STATUS_INTERNAL_ERROR);
  bool is_known = version_property(type, CUSOLVER_VER_MAJOR, CUSOLVER_VER_MINOR, CUSOLVER_VER_PATCH, value);
  return is_known ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_INVALID_VALUE;
}

/* `result` points to a settings handle of any kind. */
static cusolverStatus_t create_settings(const char *kind, void *result) {
  REQUIRE(result, CUSOLVER_STATUS_INVALID_VALUE, "the result pointer is null");
  const char **settings = malloc(sizeof *settings);
  REQUIRE(settings, CUSOLVER_STATUS_ALLOC_FAILED, "the host has no memory left for a %s", kind);
  *settings = kind;
  memcpy(result, &settings, sizeof settings);
  emu_count_handle(kind, 1);
  return CUSOLVER_STATUS_SUCCESS;
}

static cusolverStatus_t destroy_settings(const char *kind, void *settings) {
  if (!settings) return CUSOLVER_STATUS_SUCCESS;
  REQUIRE(*(const char **)settings == kind, CUSOLVER_STATUS_INVALID_VALUE, "%p is not a %s", settings, kind);
  free(settings);
  emu_count_handle(kind, -1);
  return CUSOLVER_STATUS_SUCCESS;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type. */
#define SETTINGS_FUNCTIONS(name, type, kind)                       \
  EMU_EXPORT cusolverStatus_t cusolverDnCreate##name(type *info) { \
    EMU_ENTER(CUSOLVER_STATUS_ALLOC_FAILED);                       \
    return create_settings(kind, info);                            \
  }                                                                \
  EMU_EXPORT cusolverStatus_t cusolverDnDestroy##name(type info) { \
    EMU_COUNT();                                                   \
    return destroy_settings(kind, info);                           \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

SETTINGS_FUNCTIONS(SyevjInfo, syevjInfo_t, solver_syevj_settings)
SETTINGS_FUNCTIONS(GesvdjInfo, gesvdjInfo_t, solver_gesvdj_settings)
SETTINGS_FUNCTIONS(Params, cusolverDnParams_t, solver_generic_settings)
