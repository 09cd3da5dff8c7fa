#include "thunks/blas/cublas.h"

static const xrt_symbol symbols[] = {XRT_CUBLAS_FUNCTIONS(XRT_FUNCTION_SYMBOL)};

const xrt_library xrt_cublas_library = {
    .name = "cuBLAS",
    .version = "12.0",
    .files = {{"libcublas.so.13", 13000}, {"libcublas.so.12"}},
    .emulator_file = "libxrt_emulator_blas.so",
    .symbols = symbols,
    .symbol_count = XRT_COUNT(symbols),
};

xrt_status xrt_cublas_fail(const char *(*describe)(cublasStatus_t), cublasStatus_t result, const char *call,
                           xrt_error *error) {
  xrt_status status = result == CUBLAS_STATUS_ALLOC_FAILED    ? XRT_OUT_OF_MEMORY
                      : result == CUBLAS_STATUS_ARCH_MISMATCH ? XRT_INCOMPATIBLE
                      : result == CUBLAS_STATUS_NOT_SUPPORTED ? XRT_UNSUPPORTED
                                                              : XRT_DEVICE_ERROR;
  const char *text = describe ? describe(result) : NULL;
  xrt_error_set(error, status, "%s gave status %d: %s", call, (int)result, text ? text : "no description");
  error->driver_code = (int32_t)result;
  return status;
}

xrt_status xrt_cublas_load(xrt_loader *loader, size_t size) {
  const void *table;
  xrt_load_workspace(loader, size);
  return xrt_device_library(loader->scope->device, &xrt_cublas_library, &table, loader->error);
}

static void destroy(xrt_scope *scope, void *object) {
  const xrt_cublas *cublas = object;
  (void)cublas->functions->cublasDestroy(cublas->handle);
}

static xrt_status create(xrt_scope *scope, void **out_object, xrt_error *error) {
  const void *table;
  XRT_TRY(xrt_device_library(scope->device, &xrt_cublas_library, &table, error));
  xrt_cublas *cublas = XRT_NEW(&scope->arena, xrt_cublas, 1);
  if (!cublas) return xrt_fail_memory(error);
  cublas->functions = table;
  cublasStatus_t result = cublas->functions->cublasCreate(&cublas->handle);
  XRT_TRY(xrt_cublas_check(cublas->functions->cublasGetStatusString, result, "cublasCreate", error));
  *out_object = cublas;
  return xrt_scope_defer(scope, destroy, cublas, error);
}

xrt_status xrt_cublas_prepare(xrt_preparer *preparer, const xrt_thunk *thunk, const void *loaded,
                              void **out_state) {
  return xrt_scope_share(preparer->scope, create, out_state, preparer->error);
}

xrt_status xrt_cublas_begin(xrt_run *run, const xrt_cublas *cublas, CUdeviceptr workspace, size_t size) {
  /* In this order: setting the stream resets the workspace. */
  XRT_TRY(XRT_CUBLAS(cublas, run->error, cublasSetStream, run->stream));
  return XRT_CUBLAS(cublas, run->error, cublasSetWorkspace, xrt_pointer(workspace), size);
}
