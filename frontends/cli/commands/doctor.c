/* xrt doctor: what this machine has, and what works on it. */
#include <xrt/diagnose.h>

#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/report.h"
#include "frontends/cli/commands/command.h"
#include "frontends/cli/devices/device.h"

enum { ORDINAL = FIRST_LONG_OPTION };

static const struct argp_option option_table[] = {
    {"ordinal", ORDINAL, "N", 0, "Which GPU to try the features on. The default is 0."},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state) {
  xrt_device_options *options = state->input;
  switch (key) {
    case ARGP_KEY_INIT:
      state->child_inputs[0] = options;
      return 0;
    case ORDINAL:
      options->ordinal = (int32_t)parse_number(state, "--ordinal", text, 0, INT32_MAX);
      return 0;
    default:
      return ARGP_ERR_UNKNOWN;
  }
}

static bool examine(const void *options) {
  TRY_XRT(xrt_doctor, options, print_report_line, NULL);
  return true;
}

static const struct argp_child children[] = {{&device_argp}, {0}};
static const struct argp parser = {option_table, parse_option, NULL,
                                   "Reports the driver, the GPUs and NVIDIA's libraries, tries CUDA's graph "
                                   "features, and says what to do about "
                                   "whatever is wrong. Put its output in a bug report.",
                                   children};

const command doctor_command = {"doctor", "Examine this machine's driver, GPUs and libraries", &parser,
                                sizeof(xrt_device_options), examine};
