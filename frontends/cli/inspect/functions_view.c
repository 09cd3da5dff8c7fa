/* A model's functions as text for people. */
#include <stdio.h>

#include "frontends/cli/base/pool.h"
#include "frontends/cli/base/text.h"
#include "frontends/cli/inspect/views.h"

void print_functions(const xrt_model *model, const xrt_program *shown) {
  const char *heading = "";
  printf("Functions (%zu)\n", xrt_model_get_info(model)->function_count);
  for (size_t i = 0; i < xrt_model_get_info(model)->function_count; i++) {
    const xrt_model_function *function = xrt_model_get_function(model, i);
    const char *name = printable(function->name);
    printf("%5zu  %s", i, name);
    for (size_t j = 0; j < function->variant_count; j++) {
      size_t size = function->variants[j]->batch_size;
      if (size) printf("%s%zu", j ? ", " : "  batch sizes ", size);
      if (function->variants[j]->program != shown) continue;
      heading = size ? pool_format("%s, batch size %zu", name, size) : name;
    }
    printf("\n");
  }
  printf("\nFunction   %s\n", heading);
}
