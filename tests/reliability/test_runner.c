/* The runner, its requests and its state under every failure in turn, and over a long time.
 *
 * usage: runner_reliability [STEPS] */
#include <cuda.h>
#include <stdlib.h>

#include "tests/reliability/heap.h"
#include "tests/runner/support.h"

static size_t step_count = 2000;

typedef struct {
  const char *path;
  size_t width; /* The elements of its input, of its output and of its state "total". */
  xrt_runner_options options;
  xrt_runner *runner;
  xrt_state *states[2];
  int32_t result[8];
} subject;

static const int32_t ones[8] = {1, 1, 1, 1, 1, 1, 1, 1};

static xrt_status open_subject(subject *s, xrt_error *error) {
  xrt_device_options where = {
      .struct_size = sizeof where, .backend = XRT_BACKEND_EMULATOR, .emulator_folder = XRT_EMULATOR_FOLDER};
  xrt_runner_options options = s->options;
  options.struct_size = sizeof options;
  options.device_options = &where;
  return xrt_runner_open(s->path, &options, &s->runner, error);
}

static xrt_status create_first(subject *s, xrt_error *error) {
  return xrt_state_create(s->runner, &s->states[0], error);
}

static xrt_status create_second(subject *s, xrt_error *error) {
  return xrt_state_create(s->runner, &s->states[1], error);
}

static xrt_status call_add(subject *s, bool is_submitted, xrt_error *error) {
  xrt_value input = {(void *)ones, s->width * sizeof *ones}, output = HOST(s->result);
  xrt_call call = call_of("add", &input, 1, &output, 1);
  call.state = s->states[0];
  if (!is_submitted) return xrt_runner_run(s->runner, &call, error);
  xrt_request *request;
  xrt_status status = xrt_runner_submit(s->runner, &call, 1, &request, error);
  if (status == XRT_OK) status = xrt_request_wait(request, XRT_FOREVER, error);
  xrt_request_release(request);
  return status;
}

static xrt_status run(subject *s, xrt_error *error) {
  return call_add(s, false, error);
}

static xrt_status submit(subject *s, xrt_error *error) {
  return call_add(s, true, error);
}

static xrt_status save(subject *s, xrt_error *error) {
  return xrt_state_copy(s->states[1], s->states[0], error);
}

static xrt_status reset(subject *s, xrt_error *error) {
  return xrt_state_reset(s->states[0], error);
}

static xrt_status write_total(subject *s, xrt_error *error) {
  return xrt_state_write(s->states[0], "total", ones, s->width * sizeof *ones, error);
}

static xrt_status read_total(subject *s, xrt_error *error) {
  return xrt_state_read(s->states[0], "total", s->result, s->width * sizeof *ones, error);
}

static void close_subject(subject *s) {
  xrt_state_destroy(s->states[0]);
  xrt_runner_destroy(s->runner);
  xrt_state_destroy(s->states[1]);
}

/* A failed call must leave the state as it was, or marked. A marked one is restored from its copy. */
static void recover(subject *s, const int32_t *before) {
  xrt_error error;
  if (read_total(s, &error) == XRT_OK) {
    assert_memory_equal(s->result, before, s->width * sizeof *before);
  } else {
    assert_int_equal(error.status, XRT_ABORTED);
    MUST(xrt_state_copy, s->states[0], s->states[1]);
  }
}

/* Gives the first element of the last result, and says whether the failure happened. */
static bool live_once(subject s, uint64_t (*arm)(uint64_t), uint64_t nth, int32_t *out_result) {
  static xrt_status (*const steps[])(subject *, xrt_error *) = {
      open_subject, create_first, create_second, write_total, reset, save, run, save, submit, read_total};
  int32_t before[8];
  for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
    bool is_call = steps[i] == run || steps[i] == submit;
    if (is_call) MUST(xrt_state_read, s.states[0], "total", before, s.width * sizeof *before);
    xrt_error error = {0};
    arm(nth);
    xrt_status status = steps[i](&s, &error);
    uint64_t left = arm(0);
    CUcontext current = NULL;
    assert_true(cuCtxGetCurrent(&current) == CUDA_SUCCESS && !current);
    assert_true(error.status == status && !error.message[0] == !status);
    if (status != XRT_OK) {
      if (!nth || left) fail_msg("step %zu failed by itself: %s", i, error.message);
      if (is_call) recover(&s, before);
      MUST(steps[i], &s);
    }
    nth = left;
  }
  *out_result = s.result[0];
  close_subject(&s);
  return nth == 0;
}

static void sweep(subject s) {
  uint64_t (*const faults[])(uint64_t) = {heap_fail, xrt_emulator_fail_call};
  int32_t expected, result;
  assert_int_equal(cuInit(0), CUDA_SUCCESS);
  live_once(s, heap_fail, 0, &expected);
  size_t blocks = heap_live();
  for (size_t i = 0; i < 2; i++) {
    uint64_t nth = 1;
    for (; live_once(s, faults[i], nth, &result); nth++) {
      assert_int_equal(result, expected);
      assert_int_equal(heap_live(), blocks);
      assert_int_equal(xrt_emulator_live(NULL), 0);
    }
    assert_true(nth > 50);
  }
}

static void every_failure_leaves_the_state_whole_or_marked(void **state) {
  sweep((subject){
      .path = RUNNER_MODEL("state"), .width = 4, .options = {.function = "add", .instance_count = 2}});
  sweep((subject){.path = RUNNER_MODEL("state"), .width = 4, .options = {.is_lazy = true}});
}

static void every_failure_is_survived_by_all_ranks(void **state) {
  sweep((subject){.path = RUNNER_MODEL("sharded"), .width = 8});
}

static void warm_calls_allocate_nothing_and_states_leave_nothing(void **state) {
  subject s = {.path = RUNNER_MODEL("state"), .width = 4, .options = {.instance_count = 2}};
  MUST(open_subject, &s);
  MUST(create_first, &s);
  for (int i = 0; i < 3; i++) MUST(submit, &s);
  heap_fail(1);
  for (size_t i = 0; i < step_count; i++) MUST(call_add, &s, i % 2);
  assert_int_equal(heap_fail(0), 1);
  assert_int_equal(s.result[0], 1 + 3 + step_count);

  /* A context keeps a bounded number of graphs, so a few hundred states reach its plateau. */
  size_t blocks = 0;
  int64_t handles = 0;
  for (size_t i = 0; i <= step_count; i++) {
    xrt_state_destroy(s.states[0]);
    MUST(create_first, &s);
    MUST(call_add, &s, i % 2);
    assert_int_equal(s.result[0], 2);
    if (i == step_count / 2) blocks = heap_live(), handles = xrt_emulator_live(NULL);
  }
  assert_int_equal(heap_live(), blocks);
  assert_int_equal(xrt_emulator_live(NULL), handles);
  close_subject(&s);
}

int main(int count, char **words) {
  if (count == 2) step_count = strtoul(words[1], NULL, 10);
  const struct CMUnitTest tests[] = {
      RUNNER_TEST(warm_calls_allocate_nothing_and_states_leave_nothing),
      RUNNER_TEST(every_failure_leaves_the_state_whole_or_marked),
      RUNNER_TEST(every_failure_is_survived_by_all_ranks),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
