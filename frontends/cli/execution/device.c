#include "frontends/cli/execution/device.h"

#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/pool.h"

enum { DEVICE = FIRST_LONG_OPTION };

static const char *const backend_names[] = {
    [XRT_BACKEND_GPU] = "gpu", [XRT_BACKEND_EMULATOR] = "emulator", [XRT_BACKEND_AUTO] = "auto"};

static const struct argp_option option_table[] = {
    {"device", DEVICE, "auto|gpu|emulator", 0,
     "Where to run. The default, auto, is the emulator on a machine with no GPU."},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state) {
  xrt_device_options *options = state->input;
  switch (key) {
    case ARGP_KEY_INIT:
      *options = (xrt_device_options){.struct_size = sizeof *options, .backend = XRT_BACKEND_AUTO};
      return 0;
    case DEVICE:
      options->backend = parse_choice(state, "--device", text, backend_names, COUNT(backend_names));
      return 0;
    default:
      return ARGP_ERR_UNKNOWN;
  }
}

const struct argp device_argp = {option_table, parse_option};

const char *backend_name(xrt_backend backend) {
  return backend_names[backend];
}

static void destroy_device(void *device) {
  xrt_device_destroy(device);
}

void device_adopt(xrt_device *device) {
  pool_adopt(device, destroy_device);
}

bool device_open(const xrt_device_options *options, xrt_device **out_device) {
  TRY_XRT(xrt_device_open, options, out_device);
  device_adopt(*out_device);
  if (xrt_device_get_info(*out_device)->backend == XRT_BACKEND_EMULATOR) {
    report("%srunning on the emulator (CUDA on the CPU)",
           options->backend == XRT_BACKEND_AUTO ? "no GPU was found; " : "");
  }
  return true;
}
