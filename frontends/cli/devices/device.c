#include "frontends/cli/devices/device.h"

#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/pool.h"
#include "frontends/common/devices.h"

enum { DEVICE = FIRST_LONG_OPTION };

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
      PARSE_COMMON(state, "--device", common_parse_backend, text, &options->backend);
      return 0;
    default:
      return ARGP_ERR_UNKNOWN;
  }
}

const struct argp device_argp = {option_table, parse_option};

static void destroy_device(void *device) {
  xrt_device_destroy(device);
}

void device_adopt(xrt_device *device) {
  pool_adopt(device, destroy_device);
}

bool devices_open(const xrt_device_options *options, const int32_t *ordinals, size_t count,
                  xrt_device **out_devices) {
  TRY_XRT(common_devices_open, options, ordinals, count, out_devices);
  for (size_t i = 0; i < count; i++) device_adopt(out_devices[i]);
  const char *note = common_emulator_note(out_devices[0], options->backend);
  if (note) report("%s", note);
  return true;
}

bool device_open(const xrt_device_options *options, xrt_device **out_device) {
  return devices_open(options, NULL, 1, out_device);
}
