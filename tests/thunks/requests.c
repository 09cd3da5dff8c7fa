/* usage: requests MODEL stream|graph INPUTS
 *
 * Runs requests on two contexts and more buffer sets than either keeps graphs for, and writes each request's
 * outputs to stdout. Buffers that a request does not use are spoiled, so a stale address gives wrong results.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xrt.h>

enum { CONTEXTS = 2, SETS = 3, REQUESTS = 12, MAX_BUFFERS = 64, MAX_BYTES = 1 << 16 };

static xrt_error error;
static xrt_device *device;
static xrt_buffer buffers[SETS][MAX_BUFFERS];
static char bytes[MAX_BYTES];

static void check(xrt_status status) {
  if (status == XRT_OK) return;
  fprintf(stderr, "%s\n", error.message);
  exit(1);
}

static void fill(const xrt_safetensors *inputs, size_t input_count, size_t count, size_t live_set) {
  memset(bytes, 0xff, sizeof bytes);
  for (size_t set = 0; set < SETS; set++) {
    for (size_t i = 0; i < count; i++) {
      char name[32];
      snprintf(name, sizeof name, "arg%zu", i);
      const void *source =
          set == live_set && i < input_count ? xrt_safetensors_find(inputs, name)->data : bytes;
      check(xrt_buffer_write(device, buffers[set][i], source, buffers[set][i].size, NULL, &error));
    }
  }
}

static void run(const xrt_program *program, xrt_context **contexts, const xrt_safetensors *inputs) {
  const xrt_program_info *info = xrt_program_get_info(program);
  size_t first = info->input_count, count = first + info->output_count;
  if (count > MAX_BUFFERS || info->input_bytes + info->output_bytes > MAX_BYTES) exit(2);
  for (size_t i = 0; i < count; i++) {
    size_t size =
        (i < first ? xrt_program_get_input(program, i) : xrt_program_get_output(program, i - first))->size;
    for (size_t set = 0; set < SETS; set++) {
      check(xrt_buffer_allocate(device, XRT_MEMORY_DEVICE, size, &buffers[set][i], &error));
    }
  }
  for (size_t request = 0; request < REQUESTS; request++) {
    xrt_context *context = contexts[request % CONTEXTS];
    /* Each context meets a set twice running, and then the others. */
    size_t set = request / (2 * CONTEXTS) % SETS;
    fill(inputs, first, count, set);
    check(xrt_execute(context, buffers[set], first, buffers[set] + first, count - first, NULL, &error));
    check(xrt_wait(context, XRT_FOREVER, &error));
    for (size_t i = first; i < count; i++) {
      check(xrt_buffer_read(device, buffers[set][i], bytes, buffers[set][i].size, NULL, &error));
      fwrite(bytes, 1, buffers[set][i].size, stdout);
    }
  }
  for (size_t i = 0; i < SETS * count; i++) xrt_buffer_free(device, buffers[i / count][i % count]);
}

int main(int count, char **words) {
  if (count != 4) return 2;
  xrt_device_options on = {sizeof on, .backend = XRT_BACKEND_EMULATOR};
  xrt_executable_options how = {sizeof how,
                                .mode = strcmp(words[2], "graph") == 0 ? XRT_MODE_GRAPH : XRT_MODE_STREAM};
  xrt_context_options few = {sizeof few, .max_buffer_sets = SETS - 1};
  xrt_safetensors *inputs;
  xrt_program *program;
  xrt_executable *executable;
  xrt_context *contexts[CONTEXTS];
  check(xrt_safetensors_load(words[3], &inputs, &error));
  check(xrt_program_load(words[1], NULL, &program, &error));
  check(xrt_device_open(&on, &device, &error));
  check(xrt_executable_create(device, program, &how, &executable, &error));
  for (size_t i = 0; i < CONTEXTS; i++) check(xrt_context_create(executable, &few, &contexts[i], &error));
  run(program, contexts, inputs);
  for (size_t i = 0; i < CONTEXTS; i++) xrt_context_destroy(contexts[i]);
  xrt_executable_destroy(executable);
  xrt_program_destroy(program);
  xrt_safetensors_destroy(inputs);
  xrt_device_destroy(device);
  return 0;
}
