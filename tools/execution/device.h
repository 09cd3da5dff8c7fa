/* The --device option. */
#pragma once

#include <argp.h>
#include <xrt.h>

/* Its input is an xrt_device_options. */
extern const struct argp device_argp;

/* Says so if it is the emulator. The device lives in the pool. */
bool device_open(const xrt_device_options *options, xrt_device **out_device);

/* As --device spells it. */
const char *backend_name(xrt_backend backend);
