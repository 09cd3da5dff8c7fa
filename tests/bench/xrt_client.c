/* xrt, through its public interface. */
#include <err.h>
#include <xrt.h>

#include "tests/bench/client.h"

static xrt_error error;
static xrt_device *device;
static xrt_context *context;
static xrt_stream stream;
static size_t input_count, output_count;
static xrt_buffer **buffers; /* for each set: its inputs, and then its outputs */

static void check(xrt_status status) {
  if (status != XRT_OK) errx(1, "%s", error.message);
}

static xrt_buffer *make_set(const xrt_program *program) {
  xrt_buffer *set = allocate(input_count + output_count, sizeof *set);
  for (size_t i = 0; i < input_count; i++) {
    const xrt_tensor_info *input = xrt_program_get_input(program, i);
    check(xrt_buffer_allocate(device, input->memory, input->size, &set[i], &error));
    check(xrt_buffer_write(device, set[i], allocate(input->size, 1), input->size, stream, &error));
  }
  for (size_t i = 0; i < output_count; i++) {
    const xrt_tensor_info *output = xrt_program_get_output(program, i);
    if (output->alias >= 0) {
      set[input_count + i] = set[output->alias];
    } else {
      check(xrt_buffer_allocate(device, output->memory, output->size, &set[input_count + i], &error));
    }
  }
  return set;
}

void client_open(const client_options *options) {
  xrt_program *program;
  xrt_executable *executable;
  const xrt_device_options where = {.struct_size = sizeof where, .backend = XRT_BACKEND_EMULATOR};
  const xrt_executable_options how = {.struct_size = sizeof how,
                                      .mode = options->graphs ? XRT_MODE_AUTO : XRT_MODE_STREAM};
  check(xrt_program_load(options->model, NULL, &program, &error));
  check(xrt_device_open(&where, &device, &error));
  check(xrt_executable_create(device, program, &how, &executable, &error));
  check(xrt_context_create(executable, NULL, &context, &error));
  check(xrt_stream_create(device, &stream, &error));
  input_count = xrt_program_get_info(program)->input_count;
  output_count = xrt_program_get_info(program)->output_count;
  buffers = allocate(options->buffer_sets, sizeof(xrt_buffer *));
  for (size_t i = 0; i < options->buffer_sets; i++) buffers[i] = make_set(program);
}

void client_call(size_t index) {
  check(xrt_execute(context, buffers[index], input_count, buffers[index] + input_count, output_count, stream,
                    &error));
  check(xrt_wait(context, XRT_FOREVER, &error));
}
