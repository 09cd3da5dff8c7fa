#include "thunks/solver/cusolver.h"

static const xrt_symbol symbols[] = {XRT_CUSOLVER_FUNCTIONS(XRT_FUNCTION_SYMBOL)};

/* Its version numbers are one behind CUDA's. */
const xrt_library xrt_cusolver_library = {
    .name = "cuSOLVER",
    .version = "11.4",
    .files = {{"libcusolver.so.12", 13000}, {"libcusolver.so.11"}},
    .emulator_file = "libxrt_emulator_solver.so",
    .symbols = symbols,
    .symbol_count = XRT_COUNT(symbols),
};

xrt_status xrt_cusolver_check(cusolverStatus_t result, const char *call, xrt_error *error) {
  static const struct {
    cusolverStatus_t result;
    xrt_status status;
    const char *meaning;
  } known[] = {
      {CUSOLVER_STATUS_NOT_INITIALIZED, XRT_DEVICE_ERROR, "the library could not start"},
      {CUSOLVER_STATUS_ALLOC_FAILED, XRT_OUT_OF_MEMORY, "out of memory"},
      {CUSOLVER_STATUS_INVALID_VALUE, XRT_DEVICE_ERROR, "an argument is out of range"},
      {CUSOLVER_STATUS_ARCH_MISMATCH, XRT_INCOMPATIBLE, "the library does not support this GPU"},
      {CUSOLVER_STATUS_EXECUTION_FAILED, XRT_DEVICE_ERROR, "a kernel could not be launched"},
      {CUSOLVER_STATUS_NOT_SUPPORTED, XRT_UNSUPPORTED, "the problem is not supported"},
      {CUSOLVER_STATUS_INTERNAL_ERROR, XRT_DEVICE_ERROR, "an internal error"},
  };
  if (result == CUSOLVER_STATUS_SUCCESS) return XRT_OK;
  size_t i = 0;
  while (i + 1 < XRT_COUNT(known) && known[i].result != result) i++;
  xrt_error_set(error, known[i].status, "%s gave status %d: %s", call, (int)result, known[i].meaning);
  error->driver_code = (int32_t)result;
  return known[i].status;
}

static void destroy(xrt_scope *scope, void *object) {
  const xrt_cusolver *cusolver = object;
  const xrt_cusolver_functions *functions = cusolver->functions;
  if (cusolver->singular_settings) (void)functions->cusolverDnDestroyGesvdjInfo(cusolver->singular_settings);
  if (cusolver->eigen_settings) (void)functions->cusolverDnDestroySyevjInfo(cusolver->eigen_settings);
  if (cusolver->settings) (void)functions->cusolverDnDestroyParams(cusolver->settings);
  if (cusolver->handle) (void)functions->cusolverDnDestroy(cusolver->handle);
}

static xrt_status create(xrt_scope *scope, void **out_object, xrt_error *error) {
  const void *table;
  XRT_TRY(xrt_device_library(scope->device, &xrt_cusolver_library, &table, error));
  xrt_cusolver *cusolver = XRT_NEW(&scope->arena, xrt_cusolver, 1);
  if (!cusolver) return xrt_fail_memory(error);
  cusolver->functions = table;
  XRT_TRY(xrt_scope_defer(scope, destroy, cusolver, error));
#define CREATE(name, member) xrt_cusolver_check(cusolver->functions->name(&cusolver->member), #name, error)
  XRT_TRY(CREATE(cusolverDnCreate, handle));
  XRT_TRY(CREATE(cusolverDnCreateParams, settings));
  XRT_TRY(CREATE(cusolverDnCreateSyevjInfo, eigen_settings));
  XRT_TRY(CREATE(cusolverDnCreateGesvdjInfo, singular_settings));
#undef CREATE
  *out_object = cusolver;
  return XRT_OK;
}

xrt_status xrt_cusolver_share(xrt_scope *scope, const xrt_cusolver **out_cusolver, xrt_error *error) {
  void *cusolver;
  XRT_TRY(xrt_scope_share(scope, create, &cusolver, error));
  *out_cusolver = cusolver;
  return XRT_OK;
}
