/* xrt inspect: what an executable holds and needs. It opens no device. */
#include "tools/base/arguments.h"
#include "tools/base/report.h"
#include "tools/commands/command.h"
#include "tools/execution/model.h"
#include "tools/inspect/views.h"

/* A new view is a function in tools/inspect and a row here. */
#define VIEWS(VIEW)                                                 \
  VIEW(json, "json", "Print the same as JSON.", print_program_json) \
  VIEW(dot, "dot", "Draw the thunks and their dependencies, for Graphviz.", print_program_dot)

#define VIEW_KEY(id, option, help, function) VIEW_##id,
#define VIEW_OPTION(id, option, help, function) {option, FIRST_LONG_OPTION + VIEW_##id, NULL, 0, help},
#define VIEW_FUNCTION(id, option, help, function) function,

enum { VIEWS(VIEW_KEY) VIEW_COUNT };
static const struct argp_option option_table[] = {VIEWS(VIEW_OPTION){0}};
static program_view *const views[] = {VIEWS(VIEW_FUNCTION)};

typedef struct {
  model_options model;
  program_view *view;
} inspect_options;

static error_t parse_option(int key, char *text, struct argp_state *state) {
  inspect_options *options = state->input;
  if (key == ARGP_KEY_INIT) {
    options->model.program.allow_missing = true;
    state->child_inputs[0] = &options->model;
    return 0;
  }
  if (key < FIRST_LONG_OPTION || key >= FIRST_LONG_OPTION + VIEW_COUNT) return ARGP_ERR_UNKNOWN;
  program_view *view = views[key - FIRST_LONG_OPTION];
  if (options->view && options->view != view) argp_error(state, "choose one view at a time");
  options->view = view;
  return 0;
}

static bool inspect(const void *parsed) {
  const inspect_options *options = parsed;
  xrt_program *program;
  TRY(model_load(&options->model, &program));
  TRY((options->view ? options->view : print_program_text)(program));
  const char *missing = xrt_program_get_info(program)->missing;
  return !missing || fail("%s cannot run: %s", options->model.path, missing);
}

static const struct argp_child children[] = {{&model_argp}, {0}};
static const struct argp parser = {
    option_table, parse_option, "MODEL",
    "Prints an executable's signature, memory, target, libraries and thunks. It needs no GPU.", children};

const command inspect_command = {"inspect", "Show a model's signature, memory, needs and thunks", &parser,
                                 sizeof(inspect_options), inspect};
