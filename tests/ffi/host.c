/* An application that registers handlers through the C interface, and runs MODEL twice.
 *
 * usage: test_ffi_host MODEL, which has no input and gives one uint32. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <xrt.h>

/* NOLINTBEGIN(readability-identifier-naming): these are in typed.cc. */
void Instantiate(void), Prepare(void), Initialize(void), FillInitialized(void);
/* NOLINTEND(readability-identifier-naming) */
void note_type(void **out_id, const void **out_info);

static xrt_error error;

static bool succeeds(xrt_status status) {
  if (status != XRT_OK) printf("%s: %s\n", xrt_status_name(status), error.message);
  return status == XRT_OK;
}

static bool fail_once(void *user, const xrt_callback_call *call, xrt_error *failure) {
  int *calls = user;
  return ++*calls > 1;
}

static bool load(const char *path, xrt_program **out_program) {
  static int calls;
  const xrt_target target = {sizeof target, FillInitialized, Instantiate,
                             Prepare,       Initialize,      XRT_CONVENTION_TYPED};
  void *type_id;
  const void *type_info;
  note_type(&type_id, &type_info);
  xrt_registry *registry = NULL;
  bool is_loaded = succeeds(xrt_registry_create(&registry, &error)) &&
                   succeeds(xrt_registry_add_type(registry, type_id, type_info, &error)) &&
                   succeeds(xrt_registry_add_target(registry, "fill", &target, &error)) &&
                   succeeds(xrt_registry_add_callback(registry, 0, fail_once, &calls, &error)) &&
                   succeeds(xrt_program_load(
                       path, &(xrt_program_options){sizeof(xrt_program_options), .registry = registry},
                       out_program, &error));
  xrt_registry_destroy(registry);
  return is_loaded;
}

static void request(xrt_device *device, xrt_context *context, xrt_buffer output) {
  uint32_t value;
  if (succeeds(xrt_execute(context, NULL, 0, &output, 1, NULL, &error)) &&
      succeeds(xrt_buffer_read(device, output, &value, sizeof value, NULL, &error))) {
    printf("result %" PRIu32 "\n", value);
  }
}

int main(int argc, char **argv) {
  const xrt_device_options options = {sizeof options, XRT_BACKEND_EMULATOR};
  xrt_program *program = NULL;
  xrt_device *device = NULL;
  xrt_executable *executable = NULL;
  xrt_context *context = NULL;
  xrt_buffer output;
  if (argc == 2 && load(argv[1], &program) && succeeds(xrt_device_open(&options, &device, &error)) &&
      succeeds(xrt_executable_create(device, program, NULL, &executable, &error)) &&
      succeeds(xrt_context_create(executable, NULL, &context, &error)) &&
      succeeds(xrt_buffer_allocate(device, XRT_MEMORY_DEVICE, sizeof(uint32_t), &output, &error))) {
    request(device, context, output);
    request(device, context, output);
    xrt_buffer_free(device, output);
  }
  xrt_context_destroy(context);
  xrt_executable_destroy(executable);
  xrt_device_destroy(device);
  xrt_program_destroy(program);
  return EXIT_SUCCESS;
}
