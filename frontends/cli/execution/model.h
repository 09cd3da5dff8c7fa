/* The MODEL argument and the options for loading it. */
#pragma once

#include <argp.h>
#include <xrt.h>

#include "frontends/cli/execution/inputs.h"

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
/* Opens it, and picks the program that the options and the inputs ask for. */
bool model_load(const model_options *options, const input_options *inputs, xrt_program **out_program);
