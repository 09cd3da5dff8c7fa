#include "tools/execution/session.h"

#include "tools/base/arguments.h"
#include "tools/base/output_file.h"
#include "tools/base/pool.h"

enum { MODE = FIRST_LONG_OPTION, SEED, MAX_ITERATIONS, TUNING_CACHE };

static const char *const mode_names[] = {
    [XRT_MODE_AUTO] = "auto", [XRT_MODE_GRAPH] = "graph", [XRT_MODE_STREAM] = "stream"};

static const struct argp_option option_table[] = {
    {"mode", MODE, "auto|graph|stream", 0,
     "Replay CUDA graphs, or launch thunk by thunk. The default, auto, picks the faster."},
    {"seed", SEED, "N", 0,
     "Seed for XLA's own random numbers, from 1. By default each request has a new one."},
    {"max-iterations", MAX_ITERATIONS, "N", 0, "Fail if a data-dependent loop runs more than N times."},
    {"tuning-cache", TUNING_CACHE, "FILE", 0,
     "Time cuBLASLt's and cuDNN's candidates and keep the winners in FILE."},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state) {
  session_options *options = state->input;
  switch (key) {
    case ARGP_KEY_INIT:
      options->executable.struct_size = sizeof options->executable;
      options->context.struct_size = sizeof options->context;
      state->child_inputs[0] = &options->model;
      state->child_inputs[1] = &options->inputs;
      state->child_inputs[2] = &options->device;
      return 0;
    case MODE:
      options->executable.mode = parse_choice(state, "--mode", text, mode_names, COUNT(mode_names));
      return 0;
    case SEED:
      options->context.seed = parse_number(state, "--seed", text, 1, UINT64_MAX);
      return 0;
    case MAX_ITERATIONS:
      options->context.max_loop_iterations = parse_number(state, "--max-iterations", text, 1, UINT64_MAX);
      return 0;
    case TUNING_CACHE:
      options->executable.tuning_cache = text;
      return 0;
    default:
      return ARGP_ERR_UNKNOWN;
  }
}

static const struct argp_child children[] = {{&model_argp}, {&inputs_argp}, {&device_argp}, {0}};
const struct argp session_argp = {option_table, parse_option, .children = children};

const char *mode_name(xrt_mode mode) {
  return mode_names[mode];
}

static bool check_is_not_read(const session_options *options, const char *path) {
  for (size_t i = 0; i < options->inputs.count; i++) {
    TRY(output_file_check_distinct(path, options->inputs.files[i].path));
  }
  return output_file_check_distinct(path, options->model.path);
}

bool session_check_output(const session_options *options, const char *path) {
  const char *cache = options->executable.tuning_cache;
  return check_is_not_read(options, path) && (!cache || output_file_check_distinct(path, cache)) &&
         output_file_check(path);
}

static void close_session(void *object) {
  session *opened = object;
  xrt_context_destroy(opened->context);
  xrt_executable_destroy(opened->executable);
  if (opened->stream) xrt_stream_destroy(opened->device, opened->stream);
}

bool session_open(const session_options *options, xrt_program *program, session **out_session) {
  if (options->executable.tuning_cache) TRY(check_is_not_read(options, options->executable.tuning_cache));
  session *opened = POOL_NEW(session, 1);
  opened->program = program;
  TRY(device_open(&options->device, &opened->device));
  pool_adopt(opened, close_session);
  TRY_XRT(xrt_executable_create, opened->device, program, &options->executable, &opened->executable);
  TRY_XRT(xrt_context_create, opened->executable, &options->context, &opened->context);
  TRY_XRT(xrt_stream_create, opened->device, &opened->stream);
  *out_session = opened;
  return true;
}

void session_report_fallback(const session *opened) {
  const char *fallback = xrt_context_get_statistics(opened->context)->fallback;
  if (fallback) report("note: %s", fallback);
}
