#include "thunks/fft/cufft.h"

#include "runtime/base/bytes.h"

static const xrt_symbol symbols[] = {XRT_CUFFT_FUNCTIONS(XRT_FUNCTION_SYMBOL)};

/* cuFFT's version is one behind that of its toolkit. */
const xrt_library xrt_cufft_library = {
    .name = "cuFFT",
    .version = "11.0",
    .files = {{"libcufft.so.12", 13000}, {"libcufft.so.11"}},
    .emulator_file = "libxrt_emulator_fft.so",
    .symbols = symbols,
    .symbol_count = XRT_COUNT(symbols),
};

xrt_status xrt_cufft_check(cufftResult result, const char *call, xrt_error *error) {
  if (result == CUFFT_SUCCESS) return XRT_OK;
    /* cuFFT has no function that describes its errors. */
#define NAME(value) [value] = #value
  static const char *const names[] = {
      NAME(CUFFT_INVALID_PLAN),   NAME(CUFFT_ALLOC_FAILED),   NAME(CUFFT_INVALID_TYPE),
      NAME(CUFFT_INVALID_VALUE),  NAME(CUFFT_INTERNAL_ERROR), NAME(CUFFT_EXEC_FAILED),
      NAME(CUFFT_SETUP_FAILED),   NAME(CUFFT_INVALID_SIZE),   NAME(CUFFT_UNALIGNED_DATA),
      NAME(CUFFT_INVALID_DEVICE), NAME(CUFFT_NO_WORKSPACE),   NAME(CUFFT_NOT_IMPLEMENTED),
      NAME(CUFFT_NOT_SUPPORTED),
  };
#undef NAME
  const char *name = (size_t)result < XRT_COUNT(names) ? names[result] : NULL;
  bool is_unsupported =
      result == CUFFT_INVALID_SIZE || result == CUFFT_NOT_IMPLEMENTED || result == CUFFT_NOT_SUPPORTED;
  xrt_status status = result == CUFFT_ALLOC_FAILED ? XRT_OUT_OF_MEMORY
                      : is_unsupported             ? XRT_UNSUPPORTED
                                                   : XRT_DEVICE_ERROR;
  xrt_error_set(error, status, "%s gave status %d: %s", call, (int)result, name ? name : "no description");
  error->driver_code = (int32_t)result;
  return status;
}
