/* Runs a model that maps 4 floats to 6. Usage: minimal MODEL */
#include <stdio.h>
#include <xrt.h>

int main(int argc, char **argv) {
  float x[4] = {1, 2, 3, 4}, y[6];
  xrt_device_options where = {.struct_size = sizeof where, .backend = XRT_BACKEND_AUTO};
  xrt_model *model = NULL;
  xrt_program *program = NULL;
  xrt_device *device = NULL;
  xrt_executable *executable = NULL;
  xrt_context *context = NULL;
  xrt_buffer input = {0}, output = {0};
  xrt_error error;

  bool failed =
      xrt_model_load(argc > 1 ? argv[1] : "model", NULL, &model, &error) ||
      xrt_model_find_program(model, NULL, 0, &program, &error) || xrt_device_open(&where, &device, &error) ||
      xrt_executable_create(device, program, NULL, &executable, &error) ||
      xrt_context_create(executable, NULL, &context, &error) ||
      xrt_buffer_allocate(device, XRT_MEMORY_DEVICE, sizeof x, &input, &error) ||
      xrt_buffer_allocate(device, XRT_MEMORY_DEVICE, sizeof y, &output, &error) ||
      xrt_buffer_write(device, input, x, sizeof x, NULL, &error) ||
      xrt_execute(context, &input, 1, &output, 1, NULL, &error) || xrt_wait(context, XRT_FOREVER, &error) ||
      xrt_buffer_read(device, output, y, sizeof y, NULL, &error);
  if (failed) (void)fprintf(stderr, "%s\n", error.message);
  for (int i = 0; i < 6 && !failed; i++) printf("%g%c", y[i], i < 5 ? ' ' : '\n');

  xrt_context_destroy(context);
  xrt_buffer_free(device, input);
  xrt_buffer_free(device, output);
  xrt_executable_destroy(executable);
  xrt_device_destroy(device);
  xrt_model_destroy(model);
  return failed;
}
