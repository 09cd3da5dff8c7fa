/* usage: load_all MODEL
 *
 * Makes an executable for each of a model's functions on the emulator, and then destroys them, oldest first.
 */
#include <stdio.h>
#include <stdlib.h>
#include <xrt.h>

enum { MAX_FUNCTIONS = 8 };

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
  xrt_executable *executables[MAX_FUNCTIONS] = {0};
  check(xrt_model_load(words[1], NULL, &model, &error));
  check(xrt_device_open(&options, &device, &error));
  for (size_t i = 0; i < MAX_FUNCTIONS && xrt_model_get_function(model, i); i++) {
    xrt_program *program = xrt_model_get_function(model, i)->variants[0]->program;
    check(xrt_executable_create(device, program, NULL, &executables[i], &error));
  }
  xrt_model_destroy(model);
  xrt_device_destroy(device);
  for (size_t i = 0; i < MAX_FUNCTIONS; i++) xrt_executable_destroy(executables[i]);
  return 0;
}
