/* xrt run: one request, from files to a file or a summary. */
#include "frontends/cli/arrays/array_file.h"
#include "frontends/cli/arrays/summary.h"
#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/output_file.h"
#include "frontends/cli/base/pool.h"
#include "frontends/cli/commands/command.h"
#include "frontends/cli/observe/observation.h"

enum { SAVE_STATE = FIRST_LONG_OPTION };

typedef struct {
  session_options session;
  observation_options observation;
  const char *output, *saved_state;
} run_options;

static const struct argp_option option_table[] = {
    {"output", 'o', "FILE", 0,
     "Write the results as safetensors, or as .npz or .npy if FILE ends so. Without it, print a summary of "
     "each."},
    {"save-state", SAVE_STATE, "FILE", 0,
     "Write the model's state after the request. Given to --inputs, that file is where another run starts."},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state) {
  run_options *options = state->input;
  switch (key) {
    case ARGP_KEY_INIT:
      state->child_inputs[0] = &options->session;
      state->child_inputs[1] = &options->observation;
      return 0;
    case ARGP_KEY_END:
      options->session.settings.context.observe = options->observation.observations;
      return 0;
    case 'o':
      options->output = text;
      return 0;
    case SAVE_STATE:
      options->saved_state = text;
      return 0;
    default:
      return ARGP_ERR_UNKNOWN;
  }
}

/* Arrays that have no data yet. */
static array_list describe(const xrt_model_tensor *const *tensors, size_t count, const int64_t *sizes) {
  array_list arrays = {POOL_NEW(xrt_array, count), count};
  for (size_t i = 0; i < count; i++) arrays.items[i] = array_for(tensors[i], sizes);
  return arrays;
}

static array_list describe_state(const session *opened) {
  const xrt_model_info *info = xrt_model_get_info(opened->model);
  return describe(info->state, info->state_count, NULL);
}

static bool claim_array_file(const char *path, array_list arrays) {
  return !path || (output_file_claim(path) && array_file_check(path, &arrays));
}

static bool claim_files(const run_options *options, const session *opened) {
  const xrt_model_function *function = opened->function;
  if (options->saved_state && !function->has_state)
    return fail("%s has no state for --save-state to write", function->name);
  array_list results = describe(function->outputs, function->output_count, function->variants[0]->sizes);
  return claim_array_file(options->output, results) &&
         claim_array_file(options->saved_state, describe_state(opened)) &&
         observation_claim_files(&options->observation);
}

static bool compute(const run_options *options, const session *opened, array_list results) {
  xrt_value *outputs = POOL_NEW(xrt_value, results.count);
  for (size_t i = 0; i < results.count; i++) {
    outputs[i] = (xrt_value){pool_allocate(results.items[i].size, 1), results.items[i].size};
    results.items[i].data = outputs[i].data;
  }
  xrt_call call = opened->call;
  call.outputs = outputs;
  call.output_count = results.count;
  xrt_status status = session_run(opened, &call);
  bool has_failed_check = status == XRT_ABORTED && options->observation.observations;
  if (status == XRT_OK || (has_failed_check && observation_has_records(opened)))
    TRY(observation_report(&options->observation, opened));
  TRY(status == XRT_OK);
  session_report_fallback(opened);
  for (size_t i = 0; i < results.count; i++) TRY(launcher_merge(outputs[i].data, outputs[i].size));
  return true;
}

static bool read_state(const session *opened, array_list state) {
  for (xrt_array *array = state.items; array < state.items + state.count; array++) {
    void *data = pool_allocate(array->size, 1);
    TRY_XRT(xrt_state_read, opened->call.state, array->name, data, array->size);
    TRY(launcher_merge(data, array->size));
    array->data = data;
  }
  return true;
}

static bool run(const void *parsed) {
  const run_options *options = parsed;
  session *opened;
  TRY(session_open(&options->session, &opened) && claim_files(options, opened));
  TRY(session_start(opened, false));
  array_list results = describe(opened->function->outputs, opened->function->output_count, opened->sizes);
  array_list state = describe_state(opened);
  TRY(compute(options, opened, results));
  if (options->saved_state) TRY(read_state(opened, state));
  TRY(launcher_leave());
  if (!launcher_is_first()) return true;
  if (options->saved_state) TRY(array_file_write(options->saved_state, &state));
  if (options->output) return array_file_write(options->output, &results);
  for (size_t i = 0; i < results.count; i++) print_summary(&results.items[i]);
  return true;
}

static const struct argp_child children[] = {{&session_argp}, {&observation_argp}, {0}};
static const struct argp parser = {option_table, parse_option, "MODEL", "Runs a model once.", children};

const command run_command = {"run", "Run a model on arrays from files", &parser, sizeof(run_options), run};
