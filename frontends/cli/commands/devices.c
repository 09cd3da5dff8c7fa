/* xrt devices: this machine's GPUs. */
#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/report.h"
#include "frontends/cli/commands/command.h"
#include "frontends/cli/describe/output.h"
#include "frontends/cli/devices/device.h"

enum { FIRST_ID = FIRST_LONG_OPTION };

typedef struct {
  xrt_device_options device;
  int64_t first_id;
  const char *proto;
} devices_options;

static const struct argp_option option_table[] = {
    {"first-id", FIRST_ID, "N", 0, "The global id of GPU 0, on one of several machines. The default is 0."},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state) {
  devices_options *options = state->input;
  switch (key) {
    case ARGP_KEY_INIT:
      state->child_inputs[0] = &options->device;
      state->child_inputs[1] = (void *)&options->proto;
      return 0;
    case FIRST_ID:
      options->first_id = (int64_t)parse_number(state, "--first-id", text, 0, INT32_MAX);
      return 0;
    default:
      return ARGP_ERR_UNKNOWN;
  }
}

static bool describe(const void *parsed) {
  const devices_options *options = parsed;
  xrt_device *device;
  TRY(device_open(&options->device, &device));
  xrt_description *description;
  TRY_XRT(xrt_describe_devices, device, options->first_id, &description);
  return description_output(description, options->proto);
}

static const struct argp_child children[] = {{&device_argp}, {&proto_argp}, {0}};
static const struct argp parser = {option_table, parse_option, NULL,
                                   "Lists this machine's GPUs, with their memory, bus, NUMA node and peers.",
                                   children};

const command devices_command = {"devices", "List this machine's GPUs", &parser, sizeof(devices_options),
                                 describe};
