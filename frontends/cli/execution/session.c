#include "frontends/cli/execution/session.h"

#include <stdlib.h>
#include <unistd.h>

#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/pool.h"

enum { MODE = FIRST_LONG_OPTION };
/* How long a request gets to stop, once its timeout has passed. */
enum { STOPPING_MS = 5000 };

static const struct argp_option option_table[] = {
    {"mode", MODE, "auto|graph|stream", 0,
     "Replay CUDA graphs, or launch thunk by thunk. The default, auto, uses graphs except for a single "
     "launch."},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state) {
  session_options *options = state->input;
  switch (key) {
    case ARGP_KEY_INIT:
      state->child_inputs[0] = &options->settings;
      state->child_inputs[1] = &options->inputs;
      state->child_inputs[2] = &options->sizes;
      return 0;
    case MODE:
      PARSE_COMMON(state, "--mode", common_parse_mode, text, &options->settings.executable.mode);
      return 0;
    default:
      return ARGP_ERR_UNKNOWN;
  }
}

static const struct argp_child children[] = {{&settings_argp}, {&inputs_argp}, {&sizes_argp}, {0}};
const struct argp session_argp = {option_table, parse_option, .children = children};

bool session_open(const session_options *options, session **out_session) {
  session *opened = POOL_NEW(session, 1);
  opened->options = options;
  TRY(settings_open_model(&options->settings, &opened->model));
  TRY(model_find_function(&options->settings.model, opened->model, &opened->function));
  *out_session = opened;
  return true;
}

static void destroy_runner(void *runner) {
  xrt_runner_destroy(runner);
}

static void destroy_state(void *state) {
  xrt_state_destroy(state);
}

static bool create_runner(session *opened) {
  placed_runner *placed;
  TRY(settings_place(&opened->options->settings, opened->function->variants[0]->program, &placed));
  opened->ranks = placed->ranks;
  opened->call.timeout_ms = placed->timeout_ms;
  TRY_XRT(xrt_runner_create, opened->model, &placed->options, &opened->runner);
  pool_adopt(opened->runner, destroy_runner);
  return true;
}

static bool load_variant(session *opened) {
  opened->contexts = POOL_NEW(xrt_context *, opened->ranks.count);
  for (size_t i = 0; i < opened->ranks.count; i++) {
    TRY_XRT(xrt_runner_get_context, opened->runner, opened->variant, 0, i, &opened->contexts[i]);
  }
  return true;
}

static void fill_with_zeros(const xrt_model_function *function, const int64_t *sizes, xrt_value *values) {
  for (size_t i = 0; i < function->input_count; i++) {
    xrt_array array = array_for(function->inputs[i], sizes);
    values[i] = (xrt_value){pool_allocate(array.size, 1), array.size, array.dimensions, array.rank};
  }
}

static bool create_state(session *opened, const parameters *wanted, const xrt_value *values) {
  TRY_XRT(xrt_state_create, opened->runner, &opened->call.state);
  pool_adopt(opened->call.state, destroy_state);
  for (size_t i = wanted->input_count; i < wanted->count; i++) {
    if (!values[i].data) continue;
    TRY_XRT(xrt_state_write, opened->call.state, wanted->tensors[i]->name, values[i].data, values[i].size);
  }
  return true;
}

bool session_start(session *opened, bool allows_zeros) {
  const session_options *options = opened->options;
  const xrt_model_function *function = opened->function;
  parameters wanted = parameters_of(opened->model, function);
  xrt_value *values = POOL_NEW(xrt_value, wanted.count);
  opened->call = (xrt_call){.struct_size = sizeof opened->call,
                            .function = function->name,
                            .inputs = values,
                            .input_count = function->input_count};
  size_choice *choice = POOL_NEW(size_choice, 1);
  TRY(sizes_choose(&options->sizes, options->settings.model.batch_size, function, choice));
  opened->call.sizes = choice->given;
  /* Wrong files are reported before the slow load. Nobody is asked for files if the model cannot run. */
  if (options->inputs.count) TRY(inputs_read(&options->inputs, &wanted, values));
  TRY(create_runner(opened));
  if (!options->inputs.count && allows_zeros) {
    fill_with_zeros(function, choice->sizes, values);
  } else if (!options->inputs.count) {
    opened->variant = choice->variant;
    TRY(load_variant(opened) && inputs_read(&options->inputs, &wanted, values));
  }
  TRY_XRT(xrt_runner_check, opened->runner, &opened->call, opened->sizes, &opened->variant);
  TRY(load_variant(opened));
  return !function->has_state || create_state(opened, &wanted, values);
}

static xrt_status wait_for(xrt_request *request, int64_t timeout_ms, xrt_error *error) {
  int64_t wait_ms = timeout_ms ? timeout_ms + STOPPING_MS : XRT_FOREVER;
  if (xrt_request_wait(request, wait_ms, error) == XRT_BUSY && !xrt_request_poll(request)) {
    /* Only the end of the process stops a kernel or a handler that never returns. */
    report("timed out, and the request cannot be stopped: a kernel or a handler does not return");
    _exit(EXIT_FAILURE);
  }
  return xrt_request_wait(request, 0, error);
}

xrt_status session_run(const session *opened, const xrt_call *call) {
  xrt_request *request;
  xrt_error error;
  xrt_status status = xrt_runner_submit(opened->runner, call, 1, &request, &error);
  if (status == XRT_OK) {
    status = wait_for(request, call->timeout_ms, &error);
    xrt_request_release(request);
  }
  if (status != XRT_OK) report("%s", error.message);
  return status;
}

void session_report_fallback(const session *opened) {
  const char *fallback = xrt_context_get_statistics(opened->contexts[0])->fallback;
  if (fallback) report("note: %s", fallback);
}
