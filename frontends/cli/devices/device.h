/* The --device option. */
#pragma once

#include <argp.h>
#include <xrt.h>

/* Its input is an xrt_device_options. */
extern const struct argp device_argp;

/* These say so if it is the emulator. The devices live in the pool. */
bool devices_open(const xrt_device_options *options, const int32_t *ordinals, size_t count,
                  xrt_device **out_devices);
bool device_open(const xrt_device_options *options, xrt_device **out_device);
/* Has the pool destroy it. */
void device_adopt(xrt_device *device);
