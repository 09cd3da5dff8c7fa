#include "frontends/cli/execution/session.h"

#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/output_file.h"
#include "frontends/cli/base/pool.h"
#include "frontends/cli/execution/progress.h"

enum { MODE = FIRST_LONG_OPTION, SEED, MAX_ITERATIONS, TUNING_CACHE, TIMEOUT };
enum { DEFAULT_PEER_TIMEOUT_MS = 60000, MAX_TIMEOUT_SECONDS = 1000000 };

static const struct argp_option option_table[] = {
    {"mode", MODE, "auto|graph|stream", 0,
     "Replay CUDA graphs, or launch thunk by thunk. The default, auto, uses graphs except for a single "
     "launch."},
    {"seed", SEED, "N", 0,
     "Seed for XLA's own random numbers, from 1. By default each request has a new one."},
    {"max-iterations", MAX_ITERATIONS, "N", 0, "Fail if a data-dependent loop runs more than N times."},
    {"tuning-cache", TUNING_CACHE, "FILE", 0,
     "Time cuBLASLt's and cuDNN's candidates and keep the winners in FILE."},
    {"timeout", TIMEOUT, "SECONDS", 0,
     "Fail if a request, or a wait for the other ranks, takes longer. The default is 60 for several devices, "
     "and no limit for one."},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state) {
  session_options *options = state->input;
  switch (key) {
    case ARGP_KEY_INIT:
      options->executable.struct_size = sizeof options->executable;
      options->executable.progress = show_upload_progress;
      options->context.struct_size = sizeof options->context;
      state->child_inputs[0] = &options->model;
      state->child_inputs[1] = &options->inputs;
      state->child_inputs[2] = &options->device;
      state->child_inputs[3] = &options->ranks;
      return 0;
    case MODE:
      PARSE_COMMON(state, "--mode", common_parse_mode, text, &options->executable.mode);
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
    case TIMEOUT:
      options->context.timeout_ms =
          1000 * (int64_t)parse_number(state, "--timeout", text, 1, MAX_TIMEOUT_SECONDS);
      return 0;
    default:
      return ARGP_ERR_UNKNOWN;
  }
}

static const struct argp_child children[] = {
    {&model_argp}, {&inputs_argp}, {&device_argp}, {&ranks_argp}, {0}};
const struct argp session_argp = {option_table, parse_option, .children = children};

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
  if (!opened->team) xrt_context_destroy(opened->context);
  xrt_team_destroy(opened->team);
  xrt_executable_destroy(opened->executable);
  for (size_t i = 0; i < opened->ranks.count && opened->streams[i]; i++) {
    xrt_stream_destroy(opened->ranks.devices[i], opened->streams[i]);
  }
}

static bool open_alone(const session_options *options, session *opened) {
  TRY_XRT(xrt_executable_create, opened->device, opened->program, &options->executable, &opened->executable);
  TRY_XRT(xrt_context_create, opened->executable, &options->context, &opened->context);
  return true;
}

static bool open_team(const session_options *options, session *opened) {
  const rank_list *ranks = &opened->ranks;
  xrt_executable_options executable = options->executable;
  xrt_context_options context = options->context;
  uint32_t partition_count = xrt_program_get_info(opened->program)->partition_count;
  executable.replica = ranks->first / partition_count;
  executable.partition = ranks->first % partition_count;
  xrt_unique_id id;
  if (ranks->process.count > 1 && xrt_program_get_placement(opened->program)->needs_connection) {
    if (launcher_is_first()) TRY_XRT(xrt_unique_id_create, opened->device, &id);
    TRY(launcher_share(&id, sizeof id));
    context.unique_id = &id;
  }
  TRY_XRT(xrt_team_create, ranks->devices, ranks->count, opened->program, &executable, &context,
          &opened->team);
  opened->context = xrt_team_get_context(opened->team, 0);
  return true;
}

bool session_open(const session_options *options, xrt_program *program, session **out_session) {
  if (options->executable.tuning_cache) TRY(check_is_not_read(options, options->executable.tuning_cache));
  if (options->ranks.mesh_proto) TRY(check_is_not_read(options, options->ranks.mesh_proto));
  session *opened = POOL_NEW(session, 1);
  opened->program = program;
  bool is_alone = xrt_program_get_placement(program)->rank_count == 1;
  opened->timeout_ms = options->context.timeout_ms;
  if (!opened->timeout_ms) opened->timeout_ms = is_alone ? XRT_FOREVER : DEFAULT_PEER_TIMEOUT_MS;
  TRY(ranks_open(&options->ranks, &options->device, program, opened->timeout_ms, &opened->ranks));
  opened->device = opened->ranks.devices[0];
  opened->streams = POOL_NEW(xrt_stream, opened->ranks.count);
  pool_adopt(opened, close_session);
  for (size_t i = 0; i < opened->ranks.count; i++) {
    TRY_XRT(xrt_stream_create, opened->ranks.devices[i], &opened->streams[i]);
  }
  opened->stream = opened->streams[0];
  TRY(is_alone ? open_alone(options, opened) : open_team(options, opened));
  *out_session = opened;
  return true;
}

void session_report_fallback(const session *opened) {
  const char *fallback = xrt_context_get_statistics(opened->context)->fallback;
  if (fallback) report("note: %s", fallback);
}
