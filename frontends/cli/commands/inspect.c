/* xrt inspect: what an executable holds and needs. It opens no device. */
#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/output_file.h"
#include "frontends/cli/base/report.h"
#include "frontends/cli/commands/command.h"
#include "frontends/cli/describe/output.h"
#include "frontends/cli/execution/model.h"
#include "frontends/cli/execution/sizes.h"
#include "frontends/cli/inspect/views.h"

enum { JSON = FIRST_LONG_OPTION, DOT, LAYOUTS, THUNKS, CONTROL_FLOW, MAX_ITERATIONS };

static const struct argp_option option_table[] = {
    {"json", JSON, NULL, 0, "Print the same as JSON."},
    {"dot", DOT, NULL, 0, "Draw the thunks and their dependencies, for Graphviz."},
    {"layouts", LAYOUTS, NULL, 0, "Describe how each input and output is laid over the devices."},
    {"thunks", THUNKS, NULL, 0, "Describe each thunk's kind, id and annotation, for profilers."},
    {"control-flow", CONTROL_FLOW, NULL, 0,
     "Describe the loops and branches, and what enters and leaves them."},
    {"max-iterations", MAX_ITERATIONS, "N", 0, "The limit that --control-flow gives data-dependent loops."},
    {0},
};

typedef struct {
  model_options model;
  size_options sizes;
  int view; /* An option's key, or 0. */
  uint64_t max_iterations;
  const char *proto;
} inspect_options;

static error_t parse_option(int key, char *text, struct argp_state *state) {
  inspect_options *options = state->input;
  switch (key) {
    case ARGP_KEY_INIT:
      options->model.program.allow_missing = true;
      state->child_inputs[0] = &options->model;
      state->child_inputs[1] = (void *)&options->proto;
      state->child_inputs[2] = &options->sizes;
      return 0;
    case MAX_ITERATIONS:
      options->max_iterations = parse_number(state, "--max-iterations", text, 1, UINT64_MAX);
      return 0;
    case ARGP_KEY_END:
      if (options->proto && options->view < LAYOUTS)
        argp_error(state, "--proto needs --layouts, --thunks or --control-flow");
      if (options->max_iterations && options->view != CONTROL_FLOW)
        argp_error(state, "--max-iterations needs --control-flow");
      return 0;
    default:
      if (key < JSON || key > CONTROL_FLOW) return ARGP_ERR_UNKNOWN;
      if (options->view && options->view != key) argp_error(state, "choose one view at a time");
      options->view = key;
      return 0;
  }
}

static bool print_view(const inspect_options *options, const xrt_program *program) {
  xrt_description *description;
  switch (options->view) {
    case JSON:
      return print_program_json(program);
    case DOT:
      return print_program_dot(program);
    case LAYOUTS:
      TRY_XRT(xrt_describe_layouts, program, &description);
      break;
    case THUNKS:
      TRY_XRT(xrt_describe_thunk_metadata, program, &description);
      break;
    case CONTROL_FLOW:
      TRY_XRT(xrt_describe_control_flow, program, options->max_iterations, &description);
      break;
    default:
      return print_program_text(program);
  }
  return description_output(description, options->proto);
}

static bool inspect(const void *parsed) {
  const inspect_options *options = parsed;
  if (options->proto) TRY(output_file_check_distinct(options->proto, options->model.path));
  xrt_program *program;
  xrt_model *model;
  TRY(model_open(&options->model, &model));
  const char *name =
      options->model.function ? options->model.function : xrt_model_get_function(model, 0)->name;
  TRY_XRT(xrt_model_find_program, model, name, options->model.batch_size, &program);
  if (options->sizes.count) {
    const xrt_model_function *function;
    size_choice choice;
    TRY_XRT(xrt_model_find_function, model, name, &function);
    TRY(sizes_choose(&options->sizes, options->model.batch_size, function, &choice));
    program = choice.variant->program;
  }
  if (!options->view && xrt_model_get_info(model)->manifest) print_functions(model, program);
  TRY(print_view(options, program));
  const char *missing = xrt_program_get_info(program)->missing;
  return !missing || fail("%s cannot run: %s", options->model.path, missing);
}

static const struct argp_child children[] = {{&model_argp}, {&proto_argp}, {&sizes_argp}, {0}};
static const struct argp parser = {
    option_table, parse_option, "MODEL",
    "Prints an executable's signature, memory, libraries, passes and thunks. It needs no GPU.", children};

const command inspect_command = {"inspect", "Show a model's signature, memory, needs and thunks", &parser,
                                 sizeof(inspect_options), inspect};
