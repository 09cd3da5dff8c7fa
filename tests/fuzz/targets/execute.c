/* From a program that loads to an executable, a context and two requests, on the emulator with computing off.
 */
#include <stdlib.h>
#include <xrt.h>

#include "tests/fuzz/fuzz.h"

enum { MAX_TENSORS = 64, MAX_BYTES = 1 << 20, MAX_SCRATCH = 1 << 27, MAX_TRIPS = 20, MAX_STEPS = 4000 };

const bool fuzz_is_protobuf = true;

static xrt_device *device;
static xrt_stream stream;
static xrt_registry *registry;
static xrt_error error;

static bool answer(void *user, const xrt_callback_call *call, xrt_error *unused) {
  for (size_t i = 0; i < call->argument_count; i++)
    fuzz_touch(call->arguments[i].data, call->arguments[i].size);
  for (size_t i = 0; i < call->result_count; i++) {
    if (call->results[i].size) memset(call->result_data[i], 0, call->results[i].size);
  }
  return true;
}

static void print(void *user, const char *line) {
  fuzz_touch(line, strlen(line));
}

static void start(void) {
  setenv("XRT_EMULATOR_COMPUTE", "0", 1);
  /* A loop never ends if each turn uses a whole cycle of these. */
  setenv("XRT_EMULATOR_SCALARS", "1,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0", 1);
  xrt_device_options options = {sizeof options, XRT_BACKEND_EMULATOR,
                                .emulator_folder = getenv("FUZZ_EMULATOR")};
  if (!options.emulator_folder) options.emulator_folder = XRT_EMULATOR_FOLDER;
  FUZZ_CHECK(xrt_device_open(&options, &device, &error) == XRT_OK);
  FUZZ_CHECK(xrt_stream_create(device, &stream, &error) == XRT_OK);
  FUZZ_CHECK(xrt_registry_create(&registry, &error) == XRT_OK);
  FUZZ_CHECK(xrt_registry_add_callback(registry, XRT_EVERY_CALLBACK, answer, NULL, &error) == XRT_OK);
  FUZZ_CHECK(xrt_registry_set_printer(registry, print, NULL, &error) == XRT_OK);
}

/* A program may rightly take as long, and as much memory, as it says. */
static bool is_small(const xrt_program *program) {
  const xrt_program_info *info = xrt_program_get_info(program);
  if (info->input_bytes + info->output_bytes + info->constant_bytes + info->temporary_bytes > MAX_BYTES ||
      info->input_count + info->output_count > MAX_TENSORS || info->replica_count > 1 ||
      info->partition_count > 1) {
    return false;
  }
  size_t steps = 1;
  for (size_t i = 0; i < info->thunk_count && steps <= MAX_STEPS; i++) {
    const xrt_thunk_info *thunk = xrt_program_get_thunk(program, i);
    if (strcmp(thunk->kind, "while") != 0) continue;
    uint64_t trips = strtoull(thunk->detail, NULL, 10);
    steps *= trips > MAX_TRIPS ? MAX_STEPS + 1 : trips + 1;
  }
  return steps <= MAX_STEPS;
}

/* The emulator checks every copy against its allocation, and loses the device if one is outside. */
static bool succeeds(xrt_status status) {
  FUZZ_CHECK(status != XRT_DEVICE_LOST);
  FUZZ_CHECK(status == XRT_OK || (error.status == status && error.message[0]));
  return status == XRT_OK;
}

static void run(const xrt_program *program, xrt_context *context) {
  const xrt_program_info *info = xrt_program_get_info(program);
  size_t inputs = info->input_count, count = inputs + info->output_count;
  xrt_buffer sets[2][MAX_TENSORS];
  for (size_t set = 0; set < 2; set++) {
    xrt_buffer *buffers = sets[set];
    for (size_t i = 0; i < count; i++) {
      const xrt_tensor_info *tensor =
          i < inputs ? xrt_program_get_input(program, i) : xrt_program_get_output(program, i - inputs);
      FUZZ_CHECK(xrt_buffer_allocate(device, tensor->memory, tensor->size, &buffers[i], &error) == XRT_OK);
    }
    (void)succeeds(
        xrt_execute(context, buffers, inputs, buffers + inputs, info->output_count, stream, &error));
    (void)succeeds(xrt_wait(context, XRT_FOREVER, &error));
  }
  for (size_t i = 0; i < 2 * count; i++) xrt_buffer_free(device, sets[i % 2][i / 2]);
}

void fuzz_one(xrt_bytes input) {
  if (!device) start();
  xrt_program_options loading = {sizeof loading, .allow_unknown_fields = true, .registry = registry};
  xrt_context_options limits = {sizeof limits, .max_loop_iterations = 3, .timeout_ms = 1};
  xrt_program *program;
  if (xrt_program_load_bytes(input.data, input.size, &loading, &program, &error) != XRT_OK) return;
  for (xrt_mode mode = XRT_MODE_GRAPH; mode <= XRT_MODE_STREAM && is_small(program); mode++) {
    xrt_executable_options options = {sizeof options, mode};
    xrt_executable *executable;
    xrt_context *context = NULL;
    if (succeeds(xrt_executable_create(device, program, &options, &executable, &error)) &&
        xrt_executable_get_info(executable)->scratch_bytes <= MAX_SCRATCH &&
        succeeds(xrt_context_create(executable, &limits, &context, &error))) {
      run(program, context);
    }
    xrt_context_destroy(context);
    xrt_executable_destroy(executable);
  }
  xrt_program_destroy(program);
}

void fuzz_seeds(void) {
  fuzz_add_program_seeds(true);
}
