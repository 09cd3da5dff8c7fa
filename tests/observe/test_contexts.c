/* Observing contexts over several requests, which the command never makes. */
#include <math.h>

#include "tests/support/must.h"

enum { MAX_BUFFERS = 16 };

static xrt_program *program;
static xrt_device *device;
static xrt_executable *executable;
static xrt_buffer buffers[MAX_BUFFERS];
static size_t input_count, output_count;

static int open_model(void **state) {
  MUST(xrt_program_load, XRT_FIXTURES "/0.10.2/mlp/model.xla", NULL, &program);
  xrt_device_options emulator = {sizeof emulator, XRT_BACKEND_EMULATOR};
  MUST(xrt_device_open, &emulator, &device);
  xrt_executable_options graphs = {sizeof graphs, XRT_MODE_GRAPH};
  MUST(xrt_executable_create, device, program, &graphs, &executable);
  input_count = xrt_program_get_info(program)->input_count;
  output_count = xrt_program_get_info(program)->output_count;
  for (size_t i = 0; i < input_count + output_count; i++) {
    const xrt_tensor_info *tensor = i < input_count ? xrt_program_get_input(program, i)
                                                    : xrt_program_get_output(program, i - input_count);
    MUST(xrt_buffer_allocate, device, XRT_MEMORY_DEVICE, tensor->size, &buffers[i]);
    float *values = test_malloc(tensor->size);
    for (size_t j = 0; j < tensor->element_count; j++) values[j] = (float)(j % 7) / 64;
    MUST(xrt_buffer_write, device, buffers[i], values, tensor->size, NULL);
    test_free(values);
  }
  return 0;
}

static int close_model(void **state) {
  for (size_t i = 0; i < input_count + output_count; i++) xrt_buffer_free(device, buffers[i]);
  xrt_executable_destroy(executable);
  xrt_device_destroy(device);
  xrt_program_destroy(program);
  return 0;
}

static xrt_context *observing(uint32_t observe, uint32_t max_records) {
  xrt_context_options options = {sizeof options, .observe = observe, .max_records = max_records};
  xrt_context *context = NULL;
  MUST(xrt_context_create, executable, &options, &context);
  return context;
}

/* Sets the first element of the last input. */
static xrt_status request(xrt_context *context, float element) {
  MUST(xrt_buffer_write, device, buffers[input_count - 1], &element, sizeof element, NULL);
  MUST(xrt_execute, context, buffers, input_count, buffers + input_count, output_count, NULL);
  return xrt_wait(context, XRT_FOREVER, NULL);
}

static uint64_t last_checksum(xrt_context *context, float element) {
  assert_int_equal(request(context, element), XRT_OK);
  const xrt_thunk_records *checksums = xrt_context_get_checksums(context);
  return checksums->records[checksums->count - 1]->checksum;
}

static void only_observing_contexts_leave_graphs(void **state) {
  xrt_context *plain = observing(0, 0), *timed = observing(XRT_OBSERVE_TIMELINE, 0);
  assert_int_equal(xrt_context_get_timeline(timed)->count, 0);
  assert_int_equal(request(plain, 0), XRT_OK);
  assert_int_equal(request(timed, 0), XRT_OK);
  assert_int_equal(xrt_context_get_statistics(plain)->graph_launches, 1);
  assert_int_equal(xrt_context_get_statistics(timed)->graph_launches, 0);
  assert_null(xrt_context_get_timeline(plain));
  assert_null(xrt_context_get_checksums(timed));
  assert_int_equal(xrt_context_get_timeline(timed)->count, xrt_program_get_info(program)->thunk_count);
  xrt_context_destroy(plain);
  xrt_context_destroy(timed);
}

static void each_request_has_its_own_limited_records(void **state) {
  xrt_context *context = observing(XRT_OBSERVE_TIMELINE, 2);
  for (int i = 0; i < 2; i++) {
    assert_int_equal(request(context, 0), XRT_OK);
    assert_int_equal(xrt_context_get_timeline(context)->count, 2);
    assert_int_equal(xrt_context_get_timeline(context)->dropped,
                     xrt_program_get_info(program)->thunk_count - 2);
  }
  xrt_context_destroy(context);
}

static void a_request_leaves_no_trace_in_the_next(void **state) {
  xrt_context *context = observing(XRT_OBSERVE_CHECKSUMS | XRT_OBSERVE_NAN, 0);
  uint64_t first = last_checksum(context, 1);
  assert_int_equal(request(context, NAN), XRT_ABORTED);
  assert_int_equal(request(context, NAN), XRT_ABORTED);
  assert_int_not_equal(last_checksum(context, 2), first);
  assert_int_equal(last_checksum(context, 1), first);
  /* Nor does one that nobody waited for. */
  MUST(xrt_buffer_write, device, buffers[input_count - 1], &(float){NAN}, sizeof(float), NULL);
  MUST(xrt_execute, context, buffers, input_count, buffers + input_count, output_count, NULL);
  assert_int_equal(last_checksum(context, 1), first);
  xrt_context_destroy(context);
}

static void thunks_can_be_checked_in_graphs_of_their_own(void **state) {
  xrt_context *plain = observing(XRT_OBSERVE_CHECKSUMS, 0),
              *graphs = observing(XRT_OBSERVE_CHECKSUMS | XRT_OBSERVE_GRAPHS, 0);
  assert_int_equal(last_checksum(graphs, 1), last_checksum(plain, 1));
  assert_int_equal(xrt_context_get_statistics(graphs)->graph_launches,
                   xrt_program_get_info(program)->thunk_count);
  xrt_context_destroy(plain);
  xrt_context_destroy(graphs);
}

static void unknown_observations_are_refused(void **state) {
  xrt_context_options options = {sizeof options, .observe = 1U << 20};
  xrt_context *context;
  assert_int_equal(xrt_context_create(executable, &options, &context, NULL), XRT_INVALID_ARGUMENT);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(only_observing_contexts_leave_graphs),
      cmocka_unit_test(each_request_has_its_own_limited_records),
      cmocka_unit_test(a_request_leaves_no_trace_in_the_next),
      cmocka_unit_test(thunks_can_be_checked_in_graphs_of_their_own),
      cmocka_unit_test(unknown_observations_are_refused),
  };
  return cmocka_run_group_tests(tests, open_model, close_model);
}
