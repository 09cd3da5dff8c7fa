/* xrt run: one request, from files to a file or a summary. */
#include "frontends/cli/arrays/array_file.h"
#include "frontends/cli/arrays/summary.h"
#include "frontends/cli/base/pool.h"
#include "frontends/cli/commands/command.h"
#include "frontends/cli/execution/buffer_set.h"
#include "frontends/cli/observe/observation.h"

typedef struct {
  session_options session;
  observation_options observation;
  const char *output;
} run_options;

static const struct argp_option option_table[] = {
    {"output", 'o', "FILE", 0,
     "Write the results as safetensors, or as .npz or .npy if FILE ends so. Without it, print a summary of "
     "each."},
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
      options->session.context.observe = options->observation.observations;
      return 0;
    case 'o':
      options->output = text;
      return 0;
    default:
      return ARGP_ERR_UNKNOWN;
  }
}

/* The outputs but the tokens, as arrays that have no data yet. */
static array_list describe_results(signature outputs) {
  array_list results = {POOL_NEW(xrt_array, outputs.count)};
  for (size_t i = 0; i < outputs.count; i++) {
    const xrt_tensor_info *tensor = outputs.tensors[i];
    if (!tensor_has_array(tensor)) continue;
    results.items[results.count++] = (xrt_array){.name = tensor->name,
                                                 .type = tensor->type,
                                                 .rank = tensor->rank,
                                                 .dimensions = tensor->dimensions,
                                                 .size = tensor->element_count * xrt_type_size(tensor->type)};
  }
  return results;
}

static bool compute(const run_options *options, xrt_program *program, array_list *results) {
  const input_options *files = &options->session.inputs;
  signature inputs = whole_input_signature(program);
  const void **arrays = POOL_NEW(const void *, inputs.count);
  session *opened;
  buffer_set *buffers;
  /* Wrong files are reported before the slow load. Nobody is asked for files if the model cannot run. */
  if (files->count) TRY(inputs_read(files, inputs, arrays));
  TRY(session_open(&options->session, program, &opened));
  if (!files->count) TRY(inputs_read(files, inputs, arrays));
  TRY(buffer_set_create(opened, arrays, &buffers));
  TRY(buffer_set_enqueue(buffers));
  bool has_succeeded = buffer_set_wait(buffers);
  if (has_succeeded || observation_has_records(opened))
    TRY(observation_report(&options->observation, opened));
  TRY(has_succeeded);
  session_report_fallback(opened);
  for (size_t i = 0, count = 0; i < xrt_program_get_info(program)->output_count; i++) {
    if (!tensor_has_array(xrt_program_get_output(program, i))) continue;
    TRY(buffer_set_read(buffers, i, &results->items[count++].data));
  }
  return launcher_leave();
}

static bool run(const void *parsed) {
  const run_options *options = parsed;
  xrt_program *program;
  TRY(model_load(&options->session.model, &options->session.inputs, &program));
  array_list results = describe_results(whole_output_signature(program));
  if (options->output) {
    TRY(session_check_output(&options->session, options->output) &&
        array_file_check(options->output, &results));
  }
  TRY(observation_check_files(&options->observation, &options->session, options->output));
  TRY(compute(options, program, &results));
  if (!launcher_is_first()) return true;
  if (options->output) return array_file_write(options->output, &results);
  for (size_t i = 0; i < results.count; i++) print_summary(&results.items[i]);
  return true;
}

static const struct argp_child children[] = {{&session_argp}, {&observation_argp}, {0}};
static const struct argp parser = {option_table, parse_option, "MODEL", "Runs a compiled executable once.",
                                   children};

const command run_command = {"run", "Run a model on arrays from files", &parser, sizeof(run_options), run};
