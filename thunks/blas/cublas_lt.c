#include "thunks/blas/cublas_lt.h"

static const xrt_symbol symbols[] = {XRT_CUBLAS_LT_FUNCTIONS(XRT_FUNCTION_SYMBOL)};

const xrt_library xrt_cublas_lt_library = {
    .name = "cuBLASLt",
    .version = "12.0",
    .files = {{"libcublasLt.so.13", 13000}, {"libcublasLt.so.12"}},
    .emulator_file = "libxrt_emulator_blas.so",
    .symbols = symbols,
    .symbol_count = XRT_COUNT(symbols),
};

static void destroy(xrt_scope *scope, void *object) {
  const xrt_cublas_lt *lt = object;
  (void)lt->functions->cublasLtDestroy(lt->handle);
}

static xrt_status create(xrt_scope *scope, void **out_object, xrt_error *error) {
  xrt_cublas_lt *lt = XRT_NEW(&scope->arena, xrt_cublas_lt, 1);
  if (!lt) return xrt_fail_memory(error);
  XRT_TRY(xrt_device_library(scope->device, &xrt_cublas_lt_library, (const void **)&lt->functions, error));
  XRT_TRY(XRT_CUBLAS_LT(lt, error, cublasLtCreate, &lt->handle));
  *out_object = lt;
  return xrt_scope_defer(scope, destroy, lt, error);
}

xrt_status xrt_cublas_lt_load(xrt_loader *loader, const xrt_cublas_lt **out_lt) {
  void *lt = NULL;
  xrt_status status = xrt_scope_share(loader->scope, create, &lt, loader->error);
  *out_lt = lt;
  return status;
}
