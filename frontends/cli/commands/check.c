/* xrt check: whether a model gives the right answers on this machine. */
#include <xrt/diagnose.h>

#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/report.h"
#include "frontends/cli/commands/command.h"
#include "frontends/cli/execution/settings.h"

static error_t parse_option(int key, char *text, struct argp_state *state) {
  settings *options = state->input;
  if (key == ARGP_KEY_INIT) state->child_inputs[0] = options;
  if (key == ARGP_KEY_END && options->model.batch_size)
    argp_error(state, "every batch size is checked; drop --batch");
  return ARGP_ERR_UNKNOWN;
}

static const xrt_program *find_widest(const xrt_model *model, const xrt_model_function *only) {
  const xrt_program *widest = NULL;
  const xrt_model_function *function;
  for (size_t i = 0; (function = xrt_model_get_function(model, i)); i++) {
    const xrt_program *program = function->variants[0]->program;
    if (only && function != only) continue;
    if (!widest ||
        xrt_program_get_placement(program)->rank_count > xrt_program_get_placement(widest)->rank_count)
      widest = program;
  }
  return widest;
}

static bool check(const void *parsed) {
  const settings *options = parsed;
  xrt_model *model;
  const xrt_model_function *function = NULL;
  TRY(settings_open_model(options, &model));
  if (options->model.function) TRY(model_find_function(&options->model, model, &function));
  placed_runner *placed;
  TRY(settings_place(options, find_widest(model, function), &placed));
  xrt_check_options checking = {.struct_size = sizeof checking,
                                .runner_options = &placed->options,
                                .timeout_ms = placed->timeout_ms,
                                .print = print_report_line};
  TRY_XRT(xrt_model_check, model, options->model.path, &checking);
  return true;
}

static const struct argp_child children[] = {{&settings_argp}, {0}};
static const struct argp parser = {NULL, parse_option, "MODEL",
                                   "Runs each function in both modes, and again on moved buffers. Compares "
                                   "the results with each other, and with "
                                   "what JAX computed at export.",
                                   children};

const command check_command = {"check", "Check that a model gives the right answers here", &parser,
                               sizeof(settings), check};
