/* The --inputs option: from users' files to an array for each input. */
#pragma once

#include <argp.h>

#include "frontends/cli/execution/parameters.h"

typedef struct {
  const char *name; /* From NAME=FILE, or NULL. */
  const char *path;
} input_file;

typedef struct {
  input_file *files;
  size_t count;
} input_options;

/* Also takes the arguments after MODEL. Its input is an input_options. */
extern const struct argp inputs_argp;

/* Fills in a row-major array for each input, and for the state that was given. They live in the pool. */
bool inputs_read(const input_options *options, const parameters *wanted, xrt_value *out_values);
