#include "frontends/cli/execution/model.h"

#include <stdio.h>
#include <string.h>

#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/output_file.h"
#include "frontends/cli/base/pool.h"
#include "frontends/common/handlers.h"

enum { ALLOW_UNKNOWN_FIELDS = FIRST_LONG_OPTION, FFI, FUNCTION, BATCH, REWRITE };

static const struct argp_option option_table[] = {
    {"function", FUNCTION, "NAME", 0, "Which function of a model folder, if it has several."},
    {"batch", BATCH, "N", 0,
     "Which of the function's batch sizes. By default the inputs', or else the smallest."},
    {"allow-unknown-fields", ALLOW_UNKNOWN_FIELDS, NULL, 0,
     "Load thunks that have fields from a newer XLA. Results may be wrong."},
    {"ffi", FFI, "LIB:TARGET=SYMBOL", 0,
     "Handle a custom call, or as TARGET callback.N a Python callback, with a function of a shared library."},
    {"rewrite", REWRITE, "HOW", 0,
     "What the passes do for graphs: default, none, no-hoisting, or hoist-all, which may multiply memory."},
    {0},
};

/* The path ends at the first colon after its last slash. */
static void protect_library(const char *specification) {
  const char *slash = strrchr(specification, '/');
  const char *end = strchrnul(slash ? slash : specification, ':');
  output_file_protect(pool_format("%.*s", (int)(end - specification), specification));
}

static xrt_rewriting parse_rewriting(struct argp_state *state, const char *text) {
  static const char *const names[] = {[XRT_REWRITE_DEFAULT] = "default",
                                      [XRT_REWRITE_NONE] = "none",
                                      [XRT_REWRITE_NO_HOISTING] = "no-hoisting",
                                      [XRT_REWRITE_HOIST_ALL] = "hoist-all"};
  return parse_choice(state, "--rewrite", text, names, COUNT(names));
}

static error_t parse_option(int key, char *text, struct argp_state *state) {
  model_options *options = state->input;
  switch (key) {
    case FUNCTION:
      options->function = text;
      return 0;
    case BATCH:
      options->batch_size = parse_number(state, "--batch", text, 1, INT64_MAX);
      return 0;
    case ALLOW_UNKNOWN_FIELDS:
      options->program.allow_unknown_fields = true;
      return 0;
    case REWRITE:
      options->program.rewriting = parse_rewriting(state, text);
      return 0;
    case FFI:
      options->handlers = pool_grow(options->handlers, options->handler_count, sizeof *options->handlers);
      options->handlers[options->handler_count++] = text;
      protect_library(text);
      return 0;
    case ARGP_KEY_ARG:
      if (options->path) return ARGP_ERR_UNKNOWN;
      options->path = text;
      output_file_protect(text);
      return 0;
    case ARGP_KEY_END:
      if (!options->path) argp_error(state, "no MODEL was given");
      return 0;
    default:
      return ARGP_ERR_UNKNOWN;
  }
}

const struct argp model_argp = {option_table, parse_option};

static void print_line(void *user, const char *line) {
  (void)fprintf(stderr, "%s\n", line);
}

static void destroy_registry(void *registry) {
  xrt_registry_destroy(registry);
}

static void destroy_model(void *model) {
  xrt_model_destroy(model);
}

bool model_open(const model_options *options, xrt_model **out_model) {
  xrt_program_options program_options = options->program;
  program_options.struct_size = sizeof program_options;
  xrt_registry *registry;
  TRY_XRT(common_handlers_load, options->handlers, options->handler_count, print_line, NULL, &registry);
  pool_adopt(registry, destroy_registry);
  program_options.registry = registry;
  TRY_XRT(xrt_model_load, options->path, &program_options, out_model);
  pool_adopt(*out_model, destroy_model);
  return true;
}

bool model_find_function(const model_options *options, const xrt_model *model,
                         const xrt_model_function **out_function) {
  xrt_error error;
  return xrt_model_find_function(model, options->function, out_function, &error) == XRT_OK ||
         fail("%s%s", error.message, options->function ? "" : " with --function");
}
