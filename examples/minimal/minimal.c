/* Runs a model that maps 4 floats to 6. Usage: minimal MODEL */
#include <stdio.h>
#include <xrt.h>

int main(int argc, char **argv) {
  float x[4] = {1, 2, 3, 4}, y[6];
  xrt_device_options where = {.struct_size = sizeof where, .backend = XRT_BACKEND_AUTO};
  xrt_runner_options options = {.struct_size = sizeof options, .device_options = &where};
  xrt_value input = {.data = x, .size = sizeof x}, output = {.data = y, .size = sizeof y};
  xrt_call call = {sizeof call, .inputs = &input, .input_count = 1, .outputs = &output, .output_count = 1};
  xrt_runner *runner;
  xrt_error error;
  bool failed = xrt_runner_open(argv[1], &options, &runner, &error) || xrt_runner_run(runner, &call, &error);
  if (failed) (void)fprintf(stderr, "%s\n", error.message);
  for (int i = 0; i < 6 && !failed; i++) printf("%g%c", y[i], i < 5 ? ' ' : '\n');
  xrt_runner_destroy(runner);
  return failed;
}
