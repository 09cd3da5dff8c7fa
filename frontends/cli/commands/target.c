/* xrt target: a GPU, as JAX must be told of it to compile without one. */
#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/report.h"
#include "frontends/cli/commands/command.h"
#include "frontends/cli/describe/output.h"
#include "frontends/cli/devices/device.h"

enum { PRESET = FIRST_LONG_OPTION, ORDINAL, JAX };

typedef struct {
  xrt_target_options target;
  xrt_device_options device;
  bool has_ordinal;
  const char *proto;
} target_options;

static const struct argp_option option_table[] = {
    {"preset", PRESET, "GPU", 0,
     "Describe this GPU, such as h100, and open no device. A wrong name lists them all."},
    {"ordinal", ORDINAL, "N", 0, "Which of this machine's GPUs to describe. The default is 0."},
    {"jax", JAX, "VERSION", 0,
     "Add what this release can use: NVLinks from 0.10, and radix sorts from 0.12."},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state) {
  target_options *options = state->input;
  switch (key) {
    case ARGP_KEY_INIT:
      options->target.struct_size = sizeof options->target;
      state->child_inputs[0] = &options->device;
      state->child_inputs[1] = (void *)&options->proto;
      return 0;
    case PRESET:
      options->target.preset = text;
      return 0;
    case ORDINAL:
      options->device.ordinal = (int32_t)parse_number(state, "--ordinal", text, 0, INT32_MAX);
      options->has_ordinal = true;
      return 0;
    case JAX:
      options->target.jax_version = text;
      return 0;
    case ARGP_KEY_END:
      if (options->target.preset && options->has_ordinal) argp_error(state, "choose --preset or --ordinal");
      return 0;
    default:
      return ARGP_ERR_UNKNOWN;
  }
}

static bool describe(const void *parsed) {
  const target_options *options = parsed;
  xrt_target_options target = options->target;
  xrt_device *device = NULL;
  if (!target.preset) TRY(device_open(&options->device, &device));
  target.device = device;
  xrt_description *description;
  TRY_XRT(xrt_describe_target, &target, &description);
  return description_output(description, options->proto);
}

static const struct argp_child children[] = {{&device_argp}, {&proto_argp}, {0}};
static const struct argp parser = {
    option_table, parse_option, NULL,
    "Prints XLA's GpuTargetConfigProto for this machine's GPU or a preset. With that text, JAX compiles for "
    "the GPU on a machine that has none.",
    children};

const command target_command = {"target", "Describe a GPU, so that JAX can compile for it elsewhere", &parser,
                                sizeof(target_options), describe};
