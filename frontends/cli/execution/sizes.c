#include "frontends/cli/execution/sizes.h"

#include <string.h>

#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/pool.h"

enum { SIZE = FIRST_LONG_OPTION };

static const struct argp_option option_table[] = {
    {"size", SIZE, "NAME=N", 0, "The same as --batch, for any of the function's named sizes."},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state) {
  size_options *options = state->input;
  if (key != SIZE) return ARGP_ERR_UNKNOWN;
  const char *equals = strrchr(text, '=');
  if (!equals || options->count == XRT_MAX_SIZES) {
    argp_error(state, "--size takes NAME=N, such as length=128, and at most %d times", XRT_MAX_SIZES);
    return EINVAL;
  }
  options->names[options->count] = pool_format("%.*s", (int)(equals - text), text);
  options->values[options->count++] = (int64_t)parse_number(state, "--size", equals + 1, 1, INT64_MAX);
  return 0;
}

const struct argp sizes_argp = {option_table, parse_option};

static bool give(const xrt_model_function *function, const char *name, int64_t value, size_choice *choice) {
  short_list names = {0};
  for (size_t i = 0; i < function->size_count; i++) {
    short_list_add(&names, function->sizes[i]->name);
    if (strcmp(function->sizes[i]->name, name) != 0) continue;
    if (choice->given[i]) return fail("the size %s is given twice", name);
    choice->given[i] = value;
    return true;
  }
  return fail("%s has no %s axis; its named sizes are: %s", function->name, name, short_list_text(&names));
}

static bool holds(const xrt_model_variant *variant, const size_choice *choice, size_t size_count,
                  bool exactly) {
  for (size_t i = 0; i < size_count; i++) {
    int64_t room = variant->sizes[i] - choice->given[i];
    if (choice->given[i] && (exactly ? room != 0 : room < 0)) return false;
  }
  return true;
}

static const xrt_model_variant *first_to_hold(const xrt_model_function *function, const size_choice *choice,
                                              bool exactly) {
  for (size_t i = 0; i < function->variant_count; i++) {
    if (holds(function->variants[i], choice, function->size_count, exactly)) return function->variants[i];
  }
  return exactly ? first_to_hold(function, choice, false) : NULL;
}

bool sizes_choose(const size_options *options, size_t batch_size, const xrt_model_function *function,
                  size_choice *out_choice) {
  *out_choice = (size_choice){0};
  if (batch_size) TRY(give(function, "batch", (int64_t)batch_size, out_choice));
  for (size_t i = 0; i < options->count; i++)
    TRY(give(function, options->names[i], options->values[i], out_choice));
  out_choice->variant = first_to_hold(function, out_choice, true);
  if (!out_choice->variant) {
    return fail("%s was exported for no sizes as large as those given; `xrt inspect` lists them",
                function->name);
  }
  for (size_t i = 0; i < function->size_count; i++) {
    out_choice->sizes[i] = out_choice->given[i] ? out_choice->given[i] : out_choice->variant->sizes[i];
  }
  return true;
}
