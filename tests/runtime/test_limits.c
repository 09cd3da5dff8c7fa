/* Requests that do not end well: runaway loops, deadlines, and devices that do not fit or have failed. */
#include "tests/runtime/request.h"

static void open_endless_request(const service *s, request *out) {
  request_open(s, out);
  /* The Collatz sequence of 0 never reaches 1. */
  MUST(xrt_buffer_write, s->device, out->inputs[0], &(int32_t){0}, sizeof(int32_t), s->stream);
}

static void a_runaway_loop_ends_with_a_status(void **state) {
  for (xrt_mode mode = XRT_MODE_GRAPH; mode <= XRT_MODE_STREAM; mode++) {
    service s;
    request r;
    xrt_context_options options = {sizeof options, .max_loop_iterations = 200};
    service_open("0.10.2/while_dynamic", mode, &options, &s);
    request_open(&s, &r);
    request_run(&s, &r);
    request endless;
    open_endless_request(&s, &endless);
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

static void an_error_belongs_to_its_own_request(void **state) {
  service s;
  request good, endless;
  int32_t value;
  xrt_context_options options = {sizeof options, .max_loop_iterations = 200};
  service_open("0.10.2/while_dynamic", XRT_MODE_GRAPH, &options, &s);
  request_open(&s, &good);
  open_endless_request(&s, &endless);
  /* It is found by reading, before or after the next request, which succeeds. */
  MUST(xrt_execute, BUFFERS(&s, &endless), s.stream);
  MUST_FAIL(XRT_ABORTED, "did not finish: thunk 2", xrt_buffer_read, s.device, endless.outputs[0], &value,
            sizeof value, s.stream);
  request_run(&s, &good);
  MUST_FAIL(XRT_ABORTED, "limit of 200", xrt_buffer_read, s.device, endless.outputs[1], &value, sizeof value,
            s.stream);

  /* A request does not start from what another left unfinished. */
  request chained = good;
  chained.inputs[0] = endless.outputs[0];
  MUST(xrt_execute, BUFFERS(&s, &endless), s.stream);
  MUST_FAIL(XRT_ABORTED, "input n: the buffer is an output", xrt_execute, BUFFERS(&s, &chained), s.stream);

  MUST(xrt_execute, BUFFERS(&s, &endless), s.stream);
  MUST_FAIL(XRT_ABORTED, "a request on the stream did not finish", xrt_stream_synchronize, s.device,
            s.stream);

  /* Outputs that a good request has overwritten are good. */
  request reusing = endless;
  reusing.inputs[0] = good.inputs[0];
  MUST(xrt_execute, BUFFERS(&s, &endless), s.stream);
  MUST(xrt_execute, BUFFERS(&s, &reusing), s.stream);
  request_check(&s, &reusing);
  MUST(xrt_wait, s.context, XRT_FOREVER);

  /* A caller that has been told may look at how far the loop came. */
  MUST(xrt_execute, BUFFERS(&s, &endless), s.stream);
  MUST_FAIL(XRT_ABORTED, "limit of 200", xrt_wait, s.context, XRT_FOREVER);
  MUST(xrt_buffer_read, s.device, endless.outputs[0], &value, sizeof value, s.stream);
  request_close(&s, &endless);
  request_close(&s, &good);
  service_close(&s);
}

static void the_timeout_ends_an_endless_loop(void **state) {
  for (xrt_mode mode = XRT_MODE_GRAPH; mode <= XRT_MODE_STREAM; mode++) {
    service s;
    request endless;
    xrt_error error;
    xrt_context_options options = {sizeof options, .timeout_ms = 50};
    service_open("0.10.2/while_dynamic", mode, &options, &s);
    open_endless_request(&s, &endless);
    assert_failure(request_outcome(&s, &endless, &error), &error, XRT_TIMEOUT, "stopped at its deadline");
    /* The sequence of 1 is at its end. Only a very loaded machine needs a second try. */
    MUST(xrt_buffer_write, s.device, endless.inputs[0], &(int32_t){1}, sizeof(int32_t), s.stream);
    int tries = 0;
    while (request_outcome(&s, &endless, &error) != XRT_OK) assert_true(++tries < 100);
    request_close(&s, &endless);
    service_close(&s);
  }
}

static void cancelling_ends_an_endless_loop(void **state) {
  for (xrt_mode mode = XRT_MODE_GRAPH; mode <= XRT_MODE_STREAM; mode++) {
    service s;
    request good, endless;
    xrt_error error;
    service_open("0.10.2/while_dynamic", mode, NULL, &s);
    request_open(&s, &good);
    open_endless_request(&s, &endless);
    assert_failure(request_cancelled(&s, &endless, &error), &error, XRT_CANCELLED,
                   "the request was cancelled");
    xrt_context_cancel(s.context);
    request_run(&s, &good);
    request_close(&s, &endless);
    request_close(&s, &good);
    service_close(&s);
  }
}

static void cancelling_needs_no_wait(void **state) {
  service s;
  request good, endless[2];
  int32_t value;
  service_open("0.10.2/while_dynamic", XRT_MODE_GRAPH, NULL, &s);
  request_open(&s, &good);
  for (int i = 0; i < 2; i++) open_endless_request(&s, &endless[i]);
  for (int i = 0; i < 2; i++) MUST(xrt_context_bind, BUFFERS(&s, &endless[i]));
  for (int i = 0; i < 2; i++) MUST(xrt_execute, BUFFERS(&s, &endless[i]), s.stream);
  MUST_FAIL(XRT_TIMEOUT, "still running", xrt_wait, s.context, 5);
  xrt_context_cancel(s.context);
  MUST(xrt_execute, BUFFERS(&s, &good), s.stream);
  MUST(xrt_wait, s.context, XRT_FOREVER);
  request_check(&s, &good);
  for (int i = 0; i < 2; i++)
    MUST_FAIL(XRT_CANCELLED, "did not finish", xrt_buffer_read, s.device, endless[i].outputs[0], &value,
              sizeof value, s.stream);

  MUST(xrt_execute, BUFFERS(&s, &endless[0]), s.stream);
  xrt_context_destroy(s.context);
  s.context = NULL;
  for (int i = 0; i < 2; i++) request_close(&s, &endless[i]);
  request_close(&s, &good);
  service_close(&s);
}

static void post_when_enqueued(void *semaphore, xrt_stream stream, bool is_after) {
  if (is_after) sem_post(semaphore);
}

static void a_stuck_request_holds_up_no_release(void **state) {
  service s;
  request r;
  xrt_runner *runner;
  xrt_request *stuck;
  sem_t enqueued;
  sem_init(&enqueued, 0, 0);
  int32_t zero = 0, results[2];
  xrt_runner_options options = {sizeof options,
                                &(xrt_device_options){sizeof(xrt_device_options), XRT_BACKEND_EMULATOR}};
  MUST(xrt_runner_open, XRT_FIXTURES "/0.10.2/while_dynamic/model.xla", &options, &runner);
  xrt_call call = {.struct_size = sizeof call,
                   .inputs = &(xrt_value){&zero, sizeof zero},
                   .input_count = 1,
                   .outputs = (xrt_value[]){{&results[0], sizeof *results}, {&results[1], sizeof *results}},
                   .output_count = 2,
                   .on_enqueue = post_when_enqueued,
                   .user = &enqueued};
  MUST(xrt_runner_submit, runner, &call, 1, &stuck);
  sem_wait(&enqueued);
  /* CUDA's calls that free and unload would wait for the loop. */
  for (int i = 0; i < 2; i++) {
    service_open("0.10.2/mlp", XRT_MODE_AUTO, NULL, &s);
    request_open(&s, &r);
    request_run(&s, &r);
    request_close(&s, &r);
    service_destroy(&s);
  }
  assert_false(xrt_request_poll(stuck));
  int64_t held = xrt_emulator_live("allocation");
  xrt_request_cancel(stuck);
  MUST_FAIL(XRT_CANCELLED, "cancelled", xrt_request_wait, stuck, XRT_FOREVER);
  assert_true(xrt_emulator_live("allocation") < held);
  xrt_request_release(stuck);
  xrt_runner_destroy(runner);
  assert_int_equal(xrt_emulator_live(NULL), 0);
}

static void waits_end_at_their_deadline(void **state) {
  for (xrt_mode mode = XRT_MODE_GRAPH; mode <= XRT_MODE_STREAM; mode++) {
    service s;
    request r;
    sem_t gate;
    xrt_context_options options = {sizeof options, .timeout_ms = 20};
    service_open("0.10.2/while_dynamic", mode, &options, &s);
    request_open(&s, &r);
    service_hold(&s, s.stream, &gate);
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
      cmocka_unit_test(an_error_belongs_to_its_own_request),
      cmocka_unit_test(the_timeout_ends_an_endless_loop),
      cmocka_unit_test(cancelling_ends_an_endless_loop),
      cmocka_unit_test(cancelling_needs_no_wait),
      cmocka_unit_test(a_stuck_request_holds_up_no_release),
      cmocka_unit_test(waits_end_at_their_deadline),
      cmocka_unit_test(a_lost_device_says_to_restart),
      cmocka_unit_test(options_from_other_headers_are_read_by_their_size),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
