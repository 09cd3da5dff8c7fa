#include "frontends/common/devices.h"

xrt_status common_devices_open(const xrt_device_options *options, const int32_t *ordinals, size_t count,
                               xrt_device **out_devices, xrt_error *error) {
  xrt_device_options each = *options;
  for (size_t i = 0; i < count; i++) {
    each.ordinal = ordinals ? ordinals[i] : (int32_t)((size_t)options->ordinal + i);
    xrt_status status = xrt_device_open(&each, &out_devices[i], error);
    if (status != XRT_OK) {
      common_devices_close(out_devices, i);
      return status;
    }
    each.backend = xrt_device_get_info(out_devices[i])->backend;
  }
  return XRT_OK;
}

void common_devices_close(xrt_device **devices, size_t count) {
  while (count--) {
    xrt_device_destroy(devices[count]);
    devices[count] = NULL;
  }
}

const char *common_emulator_note(const xrt_device *device, xrt_backend wanted) {
  if (xrt_device_get_info(device)->backend != XRT_BACKEND_EMULATOR) return NULL;
  return wanted == XRT_BACKEND_AUTO ? "no GPU was found; running on the emulator (CUDA on the CPU)"
                                    : "running on the emulator (CUDA on the CPU)";
}
