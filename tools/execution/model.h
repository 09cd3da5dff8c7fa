/* The MODEL argument and the options for loading it. */
#pragma once

#include <argp.h>
#include <xrt.h>

typedef struct {
  const char *path;
  xrt_program_options program;
  char **handlers;
  size_t handler_count;
} model_options;

/* Takes the first argument. Its input is a model_options. */
extern const struct argp model_argp;

/* The program lives in the pool. */
bool model_load(const model_options *options, xrt_program **out_program);
