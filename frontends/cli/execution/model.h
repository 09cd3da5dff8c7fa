/* The MODEL argument and the options for loading it. */
#pragma once

#include <argp.h>
#include <xrt.h>

typedef struct {
  const char *path;
  const char *function;
  size_t batch_size;
  xrt_program_options program;
  char **handlers;
  size_t handler_count;
} model_options;

/* Takes the first argument. Its input is a model_options. */
extern const struct argp model_argp;

/* The model lives in the pool. */
bool model_open(const model_options *options, xrt_model **out_model);
/* The one that --function names, or the only one. */
bool model_find_function(const model_options *options, const xrt_model *model,
                         const xrt_model_function **out_function);
