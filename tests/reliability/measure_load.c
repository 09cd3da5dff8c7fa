/* Prints the CPU seconds and the peak KiB after loading a program, and after making it ready on the emulator.
 *
 * usage: measure_load FILE */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <xrt.h>

static xrt_error error;

/* getrusage's peak would be the parent's, if that is higher. */
static long peak_kib(void) {
  static const char label[] = "VmHWM:";
  char line[256];
  long peak = 0;
  FILE *status = fopen("/proc/self/status", "re");
  while (status && fgets(line, sizeof line, status)) {
    if (strncmp(line, label, strlen(label)) == 0) peak = strtol(line + strlen(label), NULL, 10);
  }
  if (status) (void)fclose(status);
  return peak;
}

static void report(void) {
  printf("%.4f %ld\n", (double)clock() / CLOCKS_PER_SEC, peak_kib());
}

static void must(xrt_status status) {
  if (status == XRT_OK) return;
  report();
  (void)fprintf(stderr, "%s: %s\n", xrt_status_name(status), error.message);
  (void)fflush(stdout);
  _Exit(EXIT_FAILURE);
}

/* The tensors lie side by side in one allocation. */
static void bind_new_buffers(xrt_device *device, const xrt_program *program, xrt_context *context) {
  const xrt_program_info *info = xrt_program_get_info(program);
  size_t inputs = info->input_count, count = inputs + info->output_count, alignment = 256;
  xrt_buffer pool, *buffers = calloc(count + 1, sizeof *buffers);
  must(buffers ? XRT_OK : XRT_OUT_OF_MEMORY);
  must(xrt_buffer_allocate(device, XRT_MEMORY_DEVICE,
                           info->input_bytes + info->output_bytes + count * alignment, &pool, &error));
  for (size_t i = 0, offset = 0; i < count; i++) {
    size_t size =
        (i < inputs ? xrt_program_get_input(program, i) : xrt_program_get_output(program, i - inputs))->size;
    buffers[i] = (xrt_buffer){(char *)pool.data + offset, size};
    offset += (size + alignment - 1) / alignment * alignment;
  }
  must(xrt_context_bind(context, buffers, inputs, buffers + inputs, info->output_count, &error));
  xrt_buffer_free(device, pool);
  free(buffers);
}

int main(int count, char **words) {
  xrt_program *program;
  xrt_device *device;
  xrt_executable *executable;
  xrt_context *context;
  must(xrt_program_load(count == 2 ? words[1] : NULL, NULL, &program, &error));
  report();
  must(xrt_device_open(&(xrt_device_options){sizeof(xrt_device_options), XRT_BACKEND_EMULATOR}, &device,
                       &error));
  must(xrt_executable_create(device, program, NULL, &executable, &error));
  must(xrt_context_create(executable, NULL, &context, &error));
  bind_new_buffers(device, program, context);
  xrt_context_destroy(context);
  xrt_executable_destroy(executable);
  xrt_device_destroy(device);
  xrt_program_destroy(program);
  report();
  return EXIT_SUCCESS;
}
