/* usage: load_all MODEL
 *
 * Makes an executable for each of a model's variants on the emulator, and then destroys them, oldest first.
 */
#include <stdio.h>
#include <stdlib.h>
#include <xrt.h>

enum { MAX_VARIANTS = 8 };

static xrt_error error;

static void check(xrt_status status) {
  if (status == XRT_OK) return;
  (void)fprintf(stderr, "%s\n", error.message);
  exit(1);
}

int main(int count, char **words) {
  if (count != 2) return 2;
  xrt_device_options options = {sizeof options, .backend = XRT_BACKEND_EMULATOR};
  xrt_model *model;
  xrt_device *device;
  xrt_executable *executables[MAX_VARIANTS] = {0};
  check(xrt_model_load(words[1], NULL, &model, &error));
  check(xrt_device_open(&options, &device, &error));
  const xrt_model_function *function;
  for (size_t i = 0, made = 0; (function = xrt_model_get_function(model, i)); i++) {
    for (size_t j = 0; j < function->variant_count && made < MAX_VARIANTS; j++) {
      check(
          xrt_executable_create(device, function->variants[j]->program, NULL, &executables[made++], &error));
    }
  }
  xrt_model_destroy(model);
  xrt_device_destroy(device);
  for (size_t i = 0; i < MAX_VARIANTS; i++) xrt_executable_destroy(executables[i]);
  return 0;
}
