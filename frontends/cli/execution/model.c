#include "frontends/cli/execution/model.h"

#include <stdio.h>

#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/pool.h"
#include "frontends/common/handlers.h"

enum { ALLOW_UNKNOWN_FIELDS = FIRST_LONG_OPTION, FFI, FUNCTION, BATCH };

static const struct argp_option option_table[] = {
    {"function", FUNCTION, "NAME", 0, "Which function of a model folder, if it has several."},
    {"batch", BATCH, "N", 0,
     "Which of the function's batch sizes. By default the inputs', or else the smallest."},
    {"allow-unknown-fields", ALLOW_UNKNOWN_FIELDS, NULL, 0,
     "Load thunks that have fields from a newer XLA. Results may be wrong."},
    {"ffi", FFI, "LIB:TARGET=SYMBOL", 0,
     "Handle a custom call, or as TARGET callback.N a Python callback, with a function of a shared library."},
    {0},
};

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

/* Leaves the size alone if no array shows it. */
static bool find_batch_size(const xrt_model_function *function, const input_options *files, size_t *size) {
  signature inputs = whole_input_signature(function->variants[0]->program);
  const stored_array **bound = POOL_NEW(const stored_array *, inputs.count);
  TRY(inputs_find(files, inputs, bound));
  for (size_t i = 0; i < inputs.count && !*size; i++) {
    int32_t axis = function->input_batch_axes[i];
    if (axis != XRT_NO_BATCH_AXIS && bound[i] && bound[i]->array.rank == inputs.tensors[i]->rank) {
      *size = (size_t)bound[i]->array.dimensions[axis];
    }
  }
  return true;
}

bool model_load(const model_options *options, const input_options *inputs, xrt_program **out_program) {
  xrt_model *model;
  const xrt_model_function *function;
  xrt_error error;
  TRY(model_open(options, &model));
  if (xrt_model_find_function(model, options->function, &function, &error) != XRT_OK) {
    return fail("%s%s", error.message, options->function ? "" : " with --function");
  }
  size_t batch_size = options->batch_size;
  if (!batch_size && function->variants[0]->batch_size && inputs->count) {
    TRY(find_batch_size(function, inputs, &batch_size));
  }
  TRY_XRT(xrt_model_find_program, model, function->name, batch_size, out_program);
  return true;
}
