/* A model's functions as text for people. */
#include <inttypes.h>
#include <stdio.h>

#include "frontends/cli/base/text.h"
#include "frontends/cli/inspect/views.h"

static void print_sizes(const xrt_model_function *function, size_t size) {
  printf("  %s sizes", printable(function->sizes[size]->name));
  int64_t last = 0;
  for (const char *separator = " ";; separator = ", ") {
    int64_t next = INT64_MAX;
    for (size_t i = 0; i < function->variant_count; i++) {
      int64_t value = function->variants[i]->sizes[size];
      if (value > last && value < next) next = value;
    }
    if (next == INT64_MAX) return;
    printf("%s%" PRId64, separator, last = next);
  }
}

static void print_choice(const xrt_model_function *function, const xrt_model_variant *variant) {
  printf("\nFunction   %s", printable(function->name));
  for (size_t i = 0; i < function->size_count; i++) {
    printf(", %s size %" PRId64, printable(function->sizes[i]->name), variant->sizes[i]);
  }
  printf("\n");
  for (size_t i = 0; i < function->size_count; i++) {
    const xrt_model_size *size = function->sizes[i];
    printf("Rows       along %s: %s%s%s\n", printable(size->name),
           size->is_independent ? "independent"
           : size->padding      ? "may be padded"
                                : "not padded or merged",
           size->reason ? "; " : "", size->reason ? printable(size->reason) : "");
  }
}

void print_functions(const xrt_model *model, const xrt_program *shown) {
  size_t count = xrt_model_get_info(model)->function_count;
  printf("Functions (%zu)\n", count);
  for (size_t i = 0; i < count; i++) {
    const xrt_model_function *function = xrt_model_get_function(model, i);
    printf("%5zu  %s", i, printable(function->name));
    for (size_t j = 0; j < function->size_count; j++) print_sizes(function, j);
    printf("\n");
  }
  for (size_t i = 0; i < count; i++) {
    const xrt_model_function *function = xrt_model_get_function(model, i);
    for (size_t j = 0; j < function->variant_count; j++) {
      if (function->variants[j]->program == shown) print_choice(function, function->variants[j]);
    }
  }
}
