#include "tools/execution/model.h"

#include "tools/base/arguments.h"
#include "tools/base/pool.h"

enum { ALLOW_UNKNOWN_FIELDS = FIRST_LONG_OPTION };

static const struct argp_option option_table[] = {
    {"allow-unknown-fields", ALLOW_UNKNOWN_FIELDS, NULL, 0,
     "Load thunks that have fields from a newer XLA. Results may be wrong."},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state) {
  model_options *options = state->input;
  switch (key) {
    case ALLOW_UNKNOWN_FIELDS:
      options->program.allow_unknown_fields = true;
      return 0;
    case ARGP_KEY_ARG:
      if (options->path) return ARGP_ERR_UNKNOWN;
      options->path = text;
      return 0;
    case ARGP_KEY_END:
      if (!options->path) argp_error(state, "no MODEL was given");
      return 0;
    default:
      return ARGP_ERR_UNKNOWN;
  }
}

const struct argp model_argp = {option_table, parse_option};

static void destroy_program(void *program) {
  xrt_program_destroy(program);
}

bool model_load(const model_options *options, xrt_program **out_program) {
  xrt_program_options program_options = options->program;
  program_options.struct_size = sizeof program_options;
  TRY_XRT(xrt_program_load, options->path, &program_options, out_program);
  pool_adopt(*out_program, destroy_program);
  return true;
}
