#include "frontends/cli/execution/settings.h"

#include <stdio.h>

#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/output_file.h"
#include "frontends/cli/base/pool.h"
#include "frontends/cli/devices/device.h"
#include "frontends/cli/execution/progress.h"

enum { SEED = FIRST_LONG_OPTION, MAX_ITERATIONS, TUNING_CACHE, TIMEOUT };
enum { DEFAULT_PEER_TIMEOUT_MS = 60000, MAX_TIMEOUT_SECONDS = 1000000 };

static const struct argp_option option_table[] = {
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
  settings *options = state->input;
  switch (key) {
    case ARGP_KEY_INIT:
      options->executable.struct_size = sizeof options->executable;
      options->executable.progress = show_upload_progress;
      options->context.struct_size = sizeof options->context;
      state->child_inputs[0] = &options->model;
      state->child_inputs[1] = &options->device;
      state->child_inputs[2] = &options->ranks;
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

static const struct argp_child children[] = {{&model_argp}, {&device_argp}, {&ranks_argp}, {0}};
const struct argp settings_argp = {option_table, parse_option, .children = children};

bool settings_open_model(const settings *options, xrt_model **out_model) {
  TRY(model_open(&options->model, out_model));
  if (options->executable.tuning_cache) TRY(output_file_reserve(options->executable.tuning_cache));
  return !options->ranks.mesh_proto || output_file_claim(options->ranks.mesh_proto);
}

static bool broadcast_id(void *user, xrt_unique_id *id, xrt_error *error) {
  if (launcher_share(id, sizeof *id)) return true;
  (void)snprintf(error->message, sizeof error->message, "mpirun's processes cannot share NCCL's id");
  return false;
}

bool settings_place(const settings *options, const xrt_program *program, placed_runner **out_placed) {
  placed_runner *placed = POOL_NEW(placed_runner, 1);
  const rank_list *ranks = &placed->ranks;
  bool has_peers = xrt_program_get_placement(program)->rank_count > 1;
  placed->timeout_ms = options->context.timeout_ms;
  if (!placed->timeout_ms && has_peers) placed->timeout_ms = DEFAULT_PEER_TIMEOUT_MS;
  TRY(ranks_open(&options->ranks, &options->device, program, placed->timeout_ms, &placed->ranks));
  uint32_t partition_count = xrt_program_get_info(program)->partition_count;
  placed->executable = options->executable;
  placed->executable.replica = ranks->first / partition_count;
  placed->executable.partition = ranks->first % partition_count;
  placed->options = (xrt_runner_options){.struct_size = sizeof placed->options,
                                         .devices = ranks->devices,
                                         .device_count = ranks->count,
                                         .function = options->model.function,
                                         .is_lazy = true,
                                         .executable_options = &placed->executable,
                                         .context_options = &options->context,
                                         .broadcast_id = ranks->process.count > 1 ? broadcast_id : NULL};
  *out_placed = placed;
  return true;
}
