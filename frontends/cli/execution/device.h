/* The --device option. */
#pragma once

#include <argp.h>
#include <xrt.h>

/* Its input is an xrt_device_options. */
extern const struct argp device_argp;

/* Says so if it is the emulator. The device lives in the pool. */
bool device_open(const xrt_device_options *options, xrt_device **out_device);
/* Has the pool destroy it. */
void device_adopt(xrt_device *device);

/* As --device spells it. */
const char *backend_name(xrt_backend backend);
