#include "runtime/base/options.h"

#include "runtime/base/bytes.h"

enum { LARGEST_STRUCT = 4096 };

xrt_status xrt_options_read(const void *options, void *out_options, size_t size, xrt_error *error) {
  memset(out_options, 0, size);
  if (!options) return XRT_OK;
  size_t given = *(const size_t *)options;
  if (given < sizeof given || given > LARGEST_STRUCT) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "struct_size is %zu; set it to the sizeof the options",
                    given);
  }
  for (size_t i = size; i < given; i++) {
    if (((const uint8_t *)options)[i]) {
      return xrt_fail(error, XRT_UNSUPPORTED, "an option is set that xrt %s does not have; upgrade libxrt",
                      xrt_version());
    }
  }
  memcpy(out_options, options, XRT_MIN(given, size));
  return XRT_OK;
}
