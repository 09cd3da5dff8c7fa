#include "thunks/solver/cusparse.h"

static const xrt_symbol symbols[] = {XRT_CUSPARSE_FUNCTIONS(XRT_FUNCTION_SYMBOL)};

/* CUDA 12 and 13 give it the same file name. */
const xrt_library xrt_cusparse_library = {
    .name = "cuSPARSE",
    .version = "12.0",
    .files = {{"libcusparse.so.12"}},
    .emulator_file = "libxrt_emulator_solver.so",
    .symbols = symbols,
    .symbol_count = XRT_COUNT(symbols),
};

xrt_status xrt_cusparse_check(const xrt_cusparse *cusparse, cusparseStatus_t result, const char *call,
                              xrt_error *error) {
  if (result == CUSPARSE_STATUS_SUCCESS) return XRT_OK;
  xrt_status status = result == CUSPARSE_STATUS_ALLOC_FAILED    ? XRT_OUT_OF_MEMORY
                      : result == CUSPARSE_STATUS_ARCH_MISMATCH ? XRT_INCOMPATIBLE
                      : result == CUSPARSE_STATUS_NOT_SUPPORTED ? XRT_UNSUPPORTED
                                                                : XRT_DEVICE_ERROR;
  xrt_error_set(error, status, "%s gave status %d: %s", call, (int)result,
                cusparse->functions->cusparseGetErrorString(result));
  error->driver_code = (int32_t)result;
  return status;
}

static void destroy(xrt_scope *scope, void *object) {
  const xrt_cusparse *cusparse = object;
  if (cusparse->general_matrix) (void)cusparse->functions->cusparseDestroyMatDescr(cusparse->general_matrix);
  if (cusparse->handle) (void)cusparse->functions->cusparseDestroy(cusparse->handle);
}

static xrt_status create(xrt_scope *scope, void **out_object, xrt_error *error) {
  xrt_cusparse *cusparse = *out_object = XRT_NEW(&scope->arena, xrt_cusparse, 1);
  if (!cusparse) return xrt_fail_memory(error);
  XRT_TRY(
      xrt_device_library(scope->device, &xrt_cusparse_library, (const void **)&cusparse->functions, error));
  XRT_TRY(xrt_scope_defer(scope, destroy, cusparse, error));
  const xrt_cusparse_functions *functions = cusparse->functions;
  XRT_TRY(
      xrt_cusparse_check(cusparse, functions->cusparseCreate(&cusparse->handle), "cusparseCreate", error));
  return xrt_cusparse_check(cusparse, functions->cusparseCreateMatDescr(&cusparse->general_matrix),
                            "cusparseCreateMatDescr", error);
}

xrt_status xrt_cusparse_share(xrt_scope *scope, const xrt_cusparse **out_cusparse, xrt_error *error) {
  void *cusparse;
  XRT_TRY(xrt_scope_share(scope, create, &cusparse, error));
  *out_cusparse = cusparse;
  return XRT_OK;
}
