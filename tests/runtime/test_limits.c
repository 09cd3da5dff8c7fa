/* Requests that do not end well: runaway loops, deadlines, and devices that do not fit or have failed. */
#include <cuda.h>
#include <semaphore.h>

#include "tests/runtime/request.h"

static void a_runaway_loop_ends_with_a_status(void **state) {
  for (xrt_mode mode = XRT_MODE_GRAPH; mode <= XRT_MODE_STREAM; mode++) {
    service s;
    request r;
    xrt_context_options options = {sizeof options, .max_loop_iterations = 200};
    service_open("0.10.2/while_dynamic", mode, &options, &s);
    request_open(&s, &r);
    request_run(&s, &r);
    /* The Collatz sequence of 0 never reaches 1. */
    request endless;
    request_open(&s, &endless);
    MUST(xrt_buffer_write, s.device, endless.inputs[0], &(int32_t){0}, sizeof(int32_t), s.stream);
    xrt_error error;
    xrt_status status = xrt_execute(BUFFERS(&s, &endless), s.stream, &error);
    assert_int_equal(status == XRT_OK, mode == XRT_MODE_GRAPH);
    if (status == XRT_OK) status = xrt_wait(s.context, XRT_FOREVER, &error);
    assert_failure(status, &error, XRT_ABORTED,
                   "thunk 2 (while while.5): the loop was stopped at the context's limit of 200");
    request_run(&s, &r);
    request_close(&s, &endless);
    request_close(&s, &r);
    service_close(&s);
  }
}

static void hold_stream(void *gate) {
  sem_wait(gate);
}

static void waits_end_at_their_deadline(void **state) {
  for (xrt_mode mode = XRT_MODE_GRAPH; mode <= XRT_MODE_STREAM; mode++) {
    service s;
    request r;
    sem_t gate;
    CUcontext context;
    xrt_context_options options = {sizeof options, .timeout_ms = 20};
    service_open("0.10.2/while_dynamic", mode, &options, &s);
    request_open(&s, &r);
    sem_init(&gate, 0, 0);
    assert_int_equal(cuStreamGetCtx(s.stream, &context) | cuCtxPushCurrent(context), CUDA_SUCCESS);
    assert_int_equal(cuLaunchHostFunc(s.stream, hold_stream, &gate) | cuCtxPopCurrent(&context),
                     CUDA_SUCCESS);
    if (mode == XRT_MODE_GRAPH) {
      MUST(xrt_execute, BUFFERS(&s, &r), s.stream);
    } else {
      MUST_FAIL(XRT_TIMEOUT, "thunk 2", xrt_execute, BUFFERS(&s, &r), s.stream);
    }
    MUST_FAIL(XRT_TIMEOUT, "still running after 5 ms", xrt_wait, s.context, 5);
    sem_post(&gate);
    MUST(xrt_wait, s.context, 60000);
    if (mode == XRT_MODE_GRAPH) request_check(&s, &r);
    request_close(&s, &r);
    service_close(&s);
  }
}

static void a_lost_device_says_to_restart(void **state) {
  service s;
  request r;
  service_open("0.10.2/mlp", XRT_MODE_AUTO, NULL, &s);
  request_open(&s, &r);
  request_run(&s, &r);
  xrt_emulator_fault_device(0);
  MUST_FAIL(XRT_DEVICE_LOST, "until the process restarts", xrt_execute, BUFFERS(&s, &r), s.stream);
  request_close(&s, &r);
  service_close(&s);
}

static void options_from_other_headers_are_read_by_their_size(void **state) {
  service s;
  xrt_context *context;
  service_open("0.10.2/add", XRT_MODE_AUTO, NULL, &s);
  struct {
    xrt_context_options known;
    uint64_t future;
  } newer = {{sizeof newer}};
  MUST(xrt_context_create, s.executable, &newer.known, &context);
  xrt_context_destroy(context);
  newer.future = 1;
  assert_int_not_equal(xrt_context_create(s.executable, &newer.known, &context, NULL), XRT_OK);
  size_t older = sizeof older;
  MUST(xrt_context_create, s.executable, (const void *)&older, &context);
  xrt_context_destroy(context);
  service_close(&s);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_runaway_loop_ends_with_a_status),
      cmocka_unit_test(waits_end_at_their_deadline),
      cmocka_unit_test(a_lost_device_says_to_restart),
      cmocka_unit_test(options_from_other_headers_are_read_by_their_size),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
