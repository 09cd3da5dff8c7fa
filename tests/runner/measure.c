/* The two sides of each comparison in benchmark.py.
 *
 * usage: measure_runner execute|device|host MODEL CALLS    warm requests, for callgrind to count
 *        measure_runner load|read MODEL WEIGHTS             prints the seconds, and the peak memory in KiB */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>
#include <xrt.h>

enum { MAX_TENSORS = 256, STAGE_BYTES = 8 << 20 };

static xrt_error error;
static xrt_device *device;
static xrt_stream stream;

static void check(xrt_status status) {
  if (status == XRT_OK) return;
  (void)fprintf(stderr, "%s\n", error.message);
  exit(EXIT_FAILURE);
}

static xrt_runner *open_runner(const char *path) {
  xrt_runner *runner;
  xrt_runner_options options = {.struct_size = sizeof options, .devices = &device, .device_count = 1};
  check(xrt_runner_open(path, &options, &runner, &error));
  return runner;
}

/* A program's own buffers, among which is the state. */
static void allocate_for(const xrt_program *program, xrt_buffer *buffers) {
  const xrt_program_info *info = xrt_program_get_info(program);
  for (size_t i = 0; i < info->input_count + info->output_count && i < MAX_TENSORS; i++) {
    const xrt_tensor_info *tensor = i < info->input_count
                                        ? xrt_program_get_input(program, i)
                                        : xrt_program_get_output(program, i - info->input_count);
    check(xrt_buffer_allocate(device, XRT_MEMORY_DEVICE, tensor->size, &buffers[i], &error));
  }
}

static void repeat(const char *way, const char *path, long count) {
  xrt_runner *runner = open_runner(path);
  const xrt_model_function *function = xrt_model_get_function(xrt_runner_get_info(runner)->model, 0);
  const xrt_model_variant *variant = function->variants[0];
  size_t inputs = function->input_count, outputs = function->output_count;
  bool is_on_device = strcmp(way, "host") != 0, is_low_level = strcmp(way, "execute") == 0;
  static xrt_buffer buffers[MAX_TENSORS];
  static xrt_value values[MAX_TENSORS];
  for (size_t i = 0; i < inputs + outputs && i < MAX_TENSORS; i++) {
    size_t size = xrt_model_tensor_size(i < inputs ? function->inputs[i] : function->outputs[i - inputs],
                                        variant->sizes);
    check(xrt_buffer_allocate(device, XRT_MEMORY_DEVICE, size, &buffers[i], &error));
    values[i] = (xrt_value){
        .data = is_on_device ? buffers[i].data : calloc(size, 1), .size = size, .is_on_device = is_on_device};
  }
  xrt_call call = {.struct_size = sizeof call,
                   .inputs = values,
                   .input_count = inputs,
                   .outputs = values + inputs,
                   .output_count = outputs,
                   .stream = stream};
  if (xrt_model_get_info(xrt_runner_get_info(runner)->model)->function_count > 1)
    call.function = function->name;
  xrt_context *context;
  check(xrt_runner_get_context(runner, variant, 0, 0, &context, &error));
  if (function->has_state) check(xrt_state_create(runner, &call.state, &error));
  const xrt_program_info *program = xrt_program_get_info(variant->program);
  if (is_low_level) allocate_for(variant->program, buffers);
  for (long i = 0; i < count; i++) {
    if (is_low_level) {
      check(xrt_execute(context, buffers, program->input_count, buffers + program->input_count,
                        program->output_count, stream, &error));
      check(xrt_wait(context, XRT_FOREVER, &error));
    } else {
      check(xrt_runner_run(runner, &call, &error));
    }
  }
}

/* The least that loading can do: read into pinned memory, and copy that to the device. */
static void read_and_copy(const char *path) {
  int descriptor = open(path, O_RDONLY);
  xrt_buffer stage, whole;
  check(xrt_buffer_allocate(device, XRT_MEMORY_PINNED_HOST, STAGE_BYTES, &stage, &error));
  check(
      xrt_buffer_allocate(device, XRT_MEMORY_DEVICE, (size_t)lseek(descriptor, 0, SEEK_END), &whole, &error));
  ssize_t size;
  for (size_t done = 0; (size = pread(descriptor, stage.data, STAGE_BYTES, (off_t)done)) > 0;
       done += (size_t)size) {
    xrt_buffer rest = {(char *)whole.data + done, whole.size - done};
    check(xrt_buffer_write(device, rest, stage.data, (size_t)size, stream, &error));
  }
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int count, char **words) {
  if (count != 4) return EXIT_FAILURE;
  xrt_device_options where = {.struct_size = sizeof where, .backend = XRT_BACKEND_EMULATOR};
  check(xrt_device_open(&where, &device, &error));
  check(xrt_stream_create(device, &stream, &error));
  double start = seconds();
  if (strcmp(words[1], "load") == 0) {
    open_runner(words[2]);
  } else if (strcmp(words[1], "read") == 0) {
    read_and_copy(words[3]);
  } else {
    repeat(words[1], words[2], strtol(words[3], NULL, 10));
  }
  struct rusage used;
  getrusage(RUSAGE_SELF, &used);
  printf("%f %ld\n", seconds() - start, used.ru_maxrss);
  return EXIT_SUCCESS;
}
