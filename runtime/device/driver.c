#include "runtime/device/driver.h"

#include "runtime/base/bytes.h"

static const xrt_symbol symbols[] = {XRT_DRIVER_FUNCTIONS(XRT_FUNCTION_SYMBOL)};

const xrt_library xrt_driver_library = {
    .name = "the CUDA driver",
    .version = "12.0",
    .files = {{"libcuda.so.1"}},
    .emulator_file = "libxrt_emulator.so",
    .symbols = symbols,
    .symbol_count = XRT_COUNT(symbols),
    .is_driver = true,
};

static xrt_status status_of(CUresult result) {
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      return XRT_OUT_OF_MEMORY;
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    case CUDA_ERROR_INVALID_PTX:
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_INVALID_SOURCE:
      return XRT_INCOMPATIBLE;
    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_STUB_LIBRARY:
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    case CUDA_ERROR_SYSTEM_NOT_READY:
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH:
    case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
      return XRT_UNAVAILABLE;
    /* The errors that cuda.h says leave the process unable to use CUDA. */
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
    case CUDA_ERROR_DEINITIALIZED:
      return XRT_DEVICE_LOST;
    default:
      return XRT_DEVICE_ERROR;
  }
}

void xrt_driver_error(const xrt_driver *cuda, CUresult result, const char *call, xrt_error *error) {
  const char *name = NULL;
  const char *text = NULL;
  if (cuda->cuGetErrorString(result, &text) != CUDA_SUCCESS || !text) text = "no description";
  if (cuda->cuGetErrorName(result, &name) != CUDA_SUCCESS || !name) name = "an unknown error";
  xrt_status status = status_of(result);
  const char *remedy = status == XRT_DEVICE_LOST ? "; the device is unusable until the process restarts" : "";
  xrt_error_set(error, status, "%s gave %s: %s%s", call, name, text, remedy);
  error->driver_code = (int32_t)result;
}
