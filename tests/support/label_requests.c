/* Linked into a copy of the xrt command, this names a request's buffers in the emulator's trace, and marks
 * where the request begins and ends. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <xrt.h>

typedef void mark_function(const char *name, const void *address, size_t bytes);

static mark_function *find_mark(void) {
  void *emulator = dlopen("libxrt_emulator.so", RTLD_LAZY | RTLD_NOLOAD);
  void *mark = dlsym(emulator ? emulator : RTLD_DEFAULT, "xrt_emulator_mark");
  if (!mark) abort();
  return (mark_function *)mark;
}

static void label(const char *prefix, const xrt_buffer *buffers, size_t count) {
  for (size_t i = 0; i < count; i++) {
    char name[32];
    (void)snprintf(name, sizeof name, "%s%zu", prefix, i);
    if (buffers[i].size) find_mark()(name, buffers[i].data, buffers[i].size);
  }
}

/* A mark proper has no device, and restarts every device's scripted scalars; an empty label does neither. */
static void mark_device(const char *name, const xrt_buffer *outputs, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (outputs[i].size) find_mark()(name, outputs[i].data, 0);
  }
}

__typeof__(xrt_execute) __real_xrt_execute, __wrap_xrt_execute;

xrt_status __wrap_xrt_execute(xrt_context *context, const xrt_buffer *inputs, size_t input_count,
                              const xrt_buffer *outputs, size_t output_count, xrt_stream stream,
                              xrt_error *error) {
  label("arg", inputs, input_count);
  label("out", outputs, output_count);
  mark_device("begin", outputs, output_count);
  xrt_status status = __real_xrt_execute(context, inputs, input_count, outputs, output_count, stream, error);
  mark_device("end", outputs, output_count);
  return status;
}
