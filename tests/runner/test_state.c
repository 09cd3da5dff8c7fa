/* State on the device, and the requests that update it. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "tests/runner/support.h"

enum { THREADS = 4, STEPS = 50 };

static const int32_t ones[4] = {1, 1, 1, 1};
static const bool forever[] = {true};
static const xrt_value one_input = {(void *)ones, sizeof ones},
                       endless_input = {(void *)forever, sizeof forever};

static xrt_runner *open_with(xrt_mode mode, uint32_t instance_count) {
  return open_runner(RUNNER_MODEL("state"), mode, (xrt_runner_options){.instance_count = instance_count});
}

static xrt_state *new_state(xrt_runner *runner) {
  xrt_state *state;
  MUST(xrt_state_create, runner, &state);
  return state;
}

static xrt_call on(xrt_state *state, const char *function, const xrt_value *input, const xrt_value *output) {
  xrt_call call = call_of(function, input, input != NULL, output, output != NULL);
  call.state = state;
  return call;
}

static void run(xrt_runner *runner, xrt_call call) {
  MUST(xrt_runner_run, runner, &call);
}

static xrt_request *submit(xrt_runner *runner, xrt_call call) {
  xrt_request *request;
  MUST(xrt_runner_submit, runner, &call, 1, &request);
  return request;
}

static void assert_total_starts(xrt_state *state, int32_t first, int32_t second) {
  int32_t total[4];
  MUST(xrt_state_read, state, "total", total, sizeof total);
  ASSERT_ROW(total, first, second);
}

static void functions_share_a_state_and_states_are_apart(void **unused) {
  for (xrt_mode mode = XRT_MODE_AUTO; mode <= XRT_MODE_STREAM; mode++) {
    xrt_runner *runner = open_with(mode, 1);
    xrt_state *a = new_state(runner), *b = new_state(runner);
    int32_t result[4], count[6];
    run(runner, on(a, "add", &one_input, &HOST(result)));
    ASSERT_ROW(result, 2, 3, 4, 5);
    run(runner, on(a, "double", NULL, NULL));
    assert_total_starts(a, 4, 6);
    assert_total_starts(b, 1, 2);
    run(runner, on(b, "peek", NULL, &HOST(count)));
    ASSERT_ROW(count, 0, 0, 0, 0, 0, 0);
    MUST(xrt_state_write, a, "count", ROW(1, 2, 3, 4, 5, 6), sizeof count);
    MUST(xrt_state_copy, b, a);
    MUST(xrt_state_reset, a);
    assert_total_starts(a, 1, 2);
    assert_total_starts(b, 4, 6);
    run(runner, on(b, "peek", NULL, &HOST(count)));
    ASSERT_ROW(count, 1, 2, 3, 4, 5, 6);
    run(runner, on(b, "replace", &one_input, NULL));
    xrt_runner_destroy(runner);
    assert_total_starts(b, 1, 1);
    xrt_state_destroy(a);
    xrt_state_destroy(b);
  }
}

static void bad_calls_change_nothing(void **unused) {
  xrt_runner *runner = open_with(XRT_MODE_AUTO, 1), *other = open_with(XRT_MODE_AUTO, 1);
  xrt_state *state = new_state(runner), *foreign = new_state(other);
  int32_t result[4];
  xrt_call call = on(NULL, "add", &one_input, &HOST(result));
  MUST_FAIL(XRT_INVALID_ARGUMENT, "has state", xrt_runner_run, runner, &call);
  call.state = foreign;
  MUST_FAIL(XRT_INVALID_ARGUMENT, "another runner", xrt_runner_run, runner, &call);
  call = on(state, "add", &(xrt_value){result, sizeof result, .is_on_device = true}, &(xrt_value){0});
  assert_int_equal(xrt_runner_run(runner, &call, NULL), XRT_INVALID_ARGUMENT);
  call = on(state, "add", &one_input, &HOST(result));
  call.is_cancelled = forever;
  MUST_FAIL(XRT_CANCELLED, "before it started", xrt_runner_run, runner, &call);
  MUST_FAIL(XRT_INVALID_ARGUMENT, "no state \"sum\"", xrt_state_write, state, "sum", ones, sizeof ones);
  MUST_FAIL(XRT_INVALID_ARGUMENT, "has 16 bytes, but got 4", xrt_state_write, state, "total", ones, 4);
  MUST_FAIL(XRT_INVALID_ARGUMENT, "two runners", xrt_state_copy, state, foreign);
  assert_total_starts(state, 1, 2);
  xrt_state_destroy(state);
  xrt_state_destroy(foreign);
  xrt_runner_destroy(runner);
  xrt_runner_destroy(other);
}

static void note_launch(void *user, xrt_stream stream, bool is_done) {
  *(atomic_bool *)user = true;
}

/* Returns once the loop is being launched, so that cancelling it is no longer free. */
static xrt_request *start_spinning(xrt_runner *runner, xrt_state *state) {
  static atomic_bool has_started;
  has_started = false;
  xrt_call call = on(state, "spin", &endless_input, NULL);
  call.on_enqueue = note_launch;
  call.user = &has_started;
  xrt_request *request = submit(runner, call);
  while (!has_started) sched_yield();
  return request;
}

static void a_stopped_request_spoils_what_it_was_writing(void **unused) {
  for (xrt_mode mode = XRT_MODE_GRAPH; mode <= XRT_MODE_STREAM; mode++) {
    xrt_runner *runner = open_with(mode, 3);
    xrt_state *state = new_state(runner), *other = new_state(runner);
    int32_t result[4], count[6];
    xrt_request *endless = start_spinning(runner, state);
    xrt_request *next = submit(runner, on(state, "add", &one_input, &(xrt_value){0}));
    run(runner, on(other, "add", &one_input, &HOST(result)));
    assert_false(xrt_request_poll(endless));
    MUST_FAIL(XRT_BUSY, "still running", xrt_request_wait, endless, 1);
    xrt_request_cancel(endless);
    MUST_FAIL(XRT_ABORTED, "\"total\" was being updated", xrt_request_wait, next, XRT_FOREVER);
    for (int i = 0; i < 2; i++) assert_int_equal(xrt_request_wait(endless, XRT_FOREVER, NULL), XRT_CANCELLED);
    xrt_request_release(endless);
    xrt_request_release(next);

    MUST_FAIL(XRT_ABORTED, "reset it", xrt_state_read, state, "total", result, sizeof result);
    MUST_FAIL(XRT_ABORTED, "reset it", xrt_state_copy, other, state);
    run(runner, on(state, "peek", NULL, &HOST(count)));
    run(runner, on(state, "replace", &one_input, NULL));
    assert_total_starts(state, 1, 1);

    xrt_call call = on(state, "spin", &endless_input, NULL);
    call.timeout_ms = 20;
    assert_int_equal(xrt_runner_run(runner, &call, NULL), XRT_TIMEOUT);
    MUST(xrt_state_reset, state);
    run(runner, on(state, "spin", &HOST((bool[]){false}), NULL));
    assert_total_starts(state, 1, 2);
    xrt_state_destroy(state);
    xrt_state_destroy(other);
    xrt_runner_destroy(runner);
  }
}

static void arrays_on_the_device_follow_the_same_rules(void **unused) {
  xrt_runner *runner = open_with(XRT_MODE_AUTO, 2);
  xrt_device *device = xrt_runner_get_info(runner)->devices[0];
  xrt_state *state = new_state(runner);
  xrt_buffer buffers[3];
  xrt_value values[3];
  for (size_t i = 0; i < 3; i++) {
    size_t size = i < 2 ? sizeof ones : sizeof forever;
    MUST(xrt_buffer_allocate, device, XRT_MEMORY_DEVICE, size, &buffers[i]);
    MUST(xrt_buffer_write, device, buffers[i], i < 2 ? (const void *)ones : forever, size, NULL);
    values[i] = (xrt_value){.data = buffers[i].data, .size = size, .is_on_device = true};
  }
  xrt_call add = on(state, "add", &values[0], &values[1]), spin = on(state, "spin", &values[2], NULL);
  run(runner, add);
  xrt_request_release(submit(runner, add));
  run(runner, add);
  int32_t result[4];
  MUST(xrt_buffer_read, device, buffers[1], result, sizeof result, NULL);
  ASSERT_ROW(result, 4, 5, 6, 7);
  xrt_call overlapping = on(state, "add", &values[0], &values[0]);
  MUST_FAIL(XRT_INVALID_ARGUMENT, "overlaps", xrt_runner_run, runner, &overlapping);
  assert_total_starts(state, 4, 5);
  /* The deadline may pass before the loop starts, which leaves the state whole. */
  for (spin.timeout_ms = 10; xrt_state_read(state, "total", result, sizeof result, NULL) == XRT_OK;
       spin.timeout_ms *= 2) {
    assert_int_equal(xrt_runner_run(runner, &spin, NULL), XRT_TIMEOUT);
  }
  MUST_FAIL(XRT_ABORTED, "reset it", xrt_runner_run, runner, &add);
  run(runner, on(state, "replace", &values[0], NULL));
  assert_total_starts(state, 1, 1);
  for (size_t i = 0; i < 3; i++) xrt_buffer_free(device, buffers[i]);
  xrt_state_destroy(state);
  xrt_runner_destroy(runner);
}

static void a_deadline_covers_the_wait_for_an_instance(void **unused) {
  xrt_runner *runner = open_with(XRT_MODE_AUTO, 1);
  xrt_state *state = new_state(runner), *other = new_state(runner);
  xrt_request *endless = start_spinning(runner, state);
  xrt_call call = on(other, "double", NULL, NULL);
  call.timeout_ms = 10;
  MUST_FAIL(XRT_TIMEOUT, "before it could start", xrt_runner_run, runner, &call);
  assert_total_starts(other, 1, 2);
  xrt_runner_destroy(runner);
  assert_int_equal(xrt_request_wait(endless, 0, NULL), XRT_CANCELLED);
  xrt_request_release(endless);
  xrt_state_destroy(state);
  xrt_state_destroy(other);
}

static void a_deadline_covers_the_wait_for_the_state(void **unused) {
  for (xrt_mode mode = XRT_MODE_GRAPH; mode <= XRT_MODE_STREAM; mode++) {
    xrt_runner *runner = open_with(mode, 3);
    xrt_state *state = new_state(runner);
    int32_t count[6];
    xrt_request *endless = start_spinning(runner, state);
    xrt_call call = on(state, "double", NULL, NULL);
    call.timeout_ms = 10;
    MUST_FAIL(XRT_TIMEOUT, "before it could start", xrt_runner_run, runner, &call);
    call.timeout_ms = 3600000;
    xrt_request *held_back = submit(runner, call),
                *last = submit(runner, on(state, "peek", NULL, &HOST(count)));
    xrt_request_cancel(held_back);
    MUST_FAIL(XRT_CANCELLED, "before it started", xrt_request_wait, held_back, XRT_FOREVER);
    assert_false(xrt_request_poll(last));
    xrt_request_cancel(endless);
    MUST(xrt_request_wait, last, XRT_FOREVER);
    xrt_request_release(endless);
    xrt_request_release(held_back);
    xrt_request_release(last);
    xrt_state_destroy(state);
    xrt_runner_destroy(runner);
  }
}

static void a_bad_argument_that_is_found_midway_spoils_the_state(void **unused) {
  xrt_runner *runner = open_runner(RUNNER_MODEL("fed"), XRT_MODE_AUTO, (xrt_runner_options){0});
  xrt_state *state = new_state(runner);
  xrt_context *context;
  int32_t item[4];
  MUST(xrt_runner_get_context, runner,
       xrt_model_get_function(xrt_runner_get_info(runner)->model, 0)->variants[0], 0, 0, &context);
  MUST(xrt_context_push, context, XRT_CHANNEL_FEED, ones, sizeof *ones, 0);
  xrt_call call = on(state, NULL, NULL, &HOST(item));
  MUST_FAIL(XRT_INVALID_ARGUMENT, "the item pushed", xrt_runner_run, runner, &call);
  MUST_FAIL(XRT_ABORTED, "reset it", xrt_state_read, state, "total", item, sizeof item);
  MUST(xrt_state_reset, state);
  MUST(xrt_context_push, context, XRT_CHANNEL_FEED, ones, sizeof ones, 0);
  run(runner, call);
  assert_total_starts(state, 1, 1);
  xrt_state_destroy(state);
  xrt_runner_destroy(runner);
}

typedef struct {
  xrt_runner *runner;
  xrt_state *state;
  atomic_int left;
} chain;

static void submit_next(void *user, const xrt_error *error) {
  chain *steps = user;
  assert_null(error);
  xrt_call call = on(steps->state, "add", &one_input, &(xrt_value){0});
  call.on_completion = submit_next;
  call.user = steps;
  if (--steps->left) MUST(xrt_runner_submit, steps->runner, &call, 1, NULL);
}

static void a_completion_can_submit(void **unused) {
  chain steps = {.runner = open_with(XRT_MODE_AUTO, 1), .left = STEPS + 1};
  steps.state = new_state(steps.runner);
  submit_next(&steps, NULL);
  while (steps.left) sched_yield();
  assert_total_starts(steps.state, 1 + STEPS, 2 + STEPS);
  xrt_state_destroy(steps.state);
  xrt_runner_destroy(steps.runner);
}

/* Queues each step before it reads the last one's result, and adds to the state that all threads share. */
static void *step_ahead(void *object) {
  const chain *shared = object;
  xrt_state *own = new_state(shared->runner);
  int32_t results[2][4];
  xrt_request *last = NULL;
  for (int i = 0; i <= STEPS; i++) {
    xrt_request *next =
        i < STEPS ? submit(shared->runner, on(own, "add", &one_input, &HOST(results[i % 2]))) : NULL;
    if (last) {
      MUST(xrt_request_wait, last, XRT_FOREVER);
      ASSERT_ROW(results[(i - 1) % 2], 1 + i, 2 + i);
      run(shared->runner, on(shared->state, "add", &one_input, &(xrt_value){0}));
    }
    xrt_request_release(last);
    last = next;
  }
  MUST(xrt_state_copy, own, shared->state);
  xrt_state_destroy(own);
  return NULL;
}

static void threads_keep_each_state_in_order_on_replicas(void **unused) {
  xrt_device *devices[2];
  for (int32_t i = 0; i < 2; i++) {
    MUST(xrt_device_open, &((xrt_device_options){sizeof(xrt_device_options), XRT_BACKEND_EMULATOR, i}),
         &devices[i]);
  }
  xrt_runner_options options = {.devices = devices, .device_count = 2, .instance_count = 2, .is_lazy = true};
  chain shared = {.runner = open_runner(RUNNER_MODEL("state"), XRT_MODE_AUTO, options)};
  for (size_t i = 0; i < 2; i++) xrt_device_destroy(devices[i]);
  assert_int_equal(xrt_runner_get_info(shared.runner)->instance_count, 4);
  shared.state = new_state(shared.runner);
  pthread_t threads[THREADS];
  for (size_t i = 0; i < THREADS; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, step_ahead, &shared), 0);
  for (size_t i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  assert_total_starts(shared.state, 1 + THREADS * STEPS, 2 + THREADS * STEPS);
  xrt_state_destroy(shared.state);
  xrt_runner_destroy(shared.runner);
}

static void state_is_sharded_over_the_ranks(void **unused) {
  for (xrt_mode mode = XRT_MODE_GRAPH; mode <= XRT_MODE_STREAM; mode++) {
    xrt_runner *runner =
        open_runner(RUNNER_MODEL("sharded"), mode, (xrt_runner_options){.instance_count = 2});
    assert_int_equal(xrt_runner_get_info(runner)->rank_count, 2);
    assert_int_equal(xrt_runner_get_info(runner)->instance_count, 1);
    xrt_state *state = new_state(runner);
    int32_t x[8] = {10, 20, 30, 40, 100, 200, 300, 400}, result[8];
    run(runner, on(state, NULL, &HOST(x), &HOST(result)));
    ASSERT_ROW(result, 110, 221, 332, 443, 114, 225, 336, 447);
    MUST(xrt_state_write, state, "total", x, sizeof x);
    xrt_request_release(submit(runner, on(state, NULL, &HOST(x), &(xrt_value){0})));
    MUST(xrt_state_read, state, "total", result, sizeof result);
    ASSERT_ROW(result, 120, 240, 360, 480, 210, 420, 630, 840);
    xrt_state_destroy(state);
    xrt_runner_destroy(runner);
  }
}

int main(void) {
  /* Otherwise cmocka does not say what failed in another thread. */
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  const struct CMUnitTest tests[] = {
      RUNNER_TEST(functions_share_a_state_and_states_are_apart),
      RUNNER_TEST(bad_calls_change_nothing),
      RUNNER_TEST(a_completion_can_submit),
      RUNNER_TEST(threads_keep_each_state_in_order_on_replicas),
      RUNNER_TEST(state_is_sharded_over_the_ranks),
      RUNNER_TEST(a_stopped_request_spoils_what_it_was_writing),
      RUNNER_TEST(arrays_on_the_device_follow_the_same_rules),
      RUNNER_TEST(a_deadline_covers_the_wait_for_an_instance),
      RUNNER_TEST(a_deadline_covers_the_wait_for_the_state),
      RUNNER_TEST(a_bad_argument_that_is_found_midway_spoils_the_state),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
