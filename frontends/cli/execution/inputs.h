/* The --inputs option: from users' files to an array for each input. */
#pragma once

#include <argp.h>

#include "frontends/cli/arrays/stored_array.h"
#include "frontends/cli/execution/signature.h"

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

/* Finds each input's array, without reading or checking it. */
bool inputs_find(const input_options *options, signature inputs, const stored_array **out_bound);

/* Fills in a row-major array for each input but the tokens. The arrays live in the pool. */
bool inputs_read(const input_options *options, signature inputs, const void **out_arrays);
