/* Opening a set of GPUs. */
#pragma once

#include <xrt.h>

/* Opens all or none. The first settles XRT_BACKEND_AUTO for the rest. If `ordinals` is NULL, they count up
 * from that of the options. */
xrt_status common_devices_open(const xrt_device_options *options, const int32_t *ordinals, size_t count,
                               xrt_device **out_devices, xrt_error *error);
void common_devices_close(xrt_device **devices, size_t count);

/* What users must be told if the device is the emulator; otherwise NULL. */
const char *common_emulator_note(const xrt_device *device, xrt_backend wanted);
