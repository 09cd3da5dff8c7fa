#include "tools/execution/model.h"

#include "tools/base/arguments.h"
#include "tools/base/pool.h"
#include "tools/execution/handlers.h"

enum { ALLOW_UNKNOWN_FIELDS = FIRST_LONG_OPTION, FFI };

static const struct argp_option option_table[] = {
    {"allow-unknown-fields", ALLOW_UNKNOWN_FIELDS, NULL, 0,
     "Load thunks that have fields from a newer XLA. Results may be wrong."},
    {"ffi", FFI, "LIB:TARGET=SYMBOL", 0,
     "Handle a custom call, or as TARGET callback.N a Python callback, with a function of a shared library."},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state) {
  model_options *options = state->input;
  switch (key) {
    case ALLOW_UNKNOWN_FIELDS:
      options->program.allow_unknown_fields = true;
      return 0;
    case FFI:
      options->handlers = pool_grow(options->handlers, options->handler_count, sizeof *options->handlers);
      options->handlers[options->handler_count++] = text;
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
  xrt_registry *registry;
  TRY(handlers_load(options->handlers, options->handler_count, &registry));
  program_options.registry = registry;
  TRY_XRT(xrt_program_load, options->path, &program_options, out_program);
  pool_adopt(*out_program, destroy_program);
  return true;
}
