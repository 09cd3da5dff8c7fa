/* The application's side of the programs in tests/thunks/test_host.py.
 *
 * usage: host_application TEST MODEL graph|stream */
#include <pthread.h>
#include <string.h>

#include "tests/runtime/request.h"

enum { COUNT = 4, QUESTION = 7, ANSWER = 8 };

static const char *model;
static xrt_mode mode;

static void start(const xrt_registry *registry, int64_t timeout_ms, service *s, request *r) {
  xrt_program *program;
  xrt_program_options with_handlers = {sizeof with_handlers, .registry = registry};
  xrt_context_options options = {sizeof options, .timeout_ms = timeout_ms};
  MUST(xrt_program_load, model, &with_handlers, &program);
  service_start(program, mode, &options, s);
  request_open(s, r);
}

static void assert_output(const service *s, const request *r, const int32_t expected[COUNT]) {
  int32_t actual[COUNT];
  MUST(xrt_buffer_read, s->device, r->outputs[0], actual, sizeof actual, s->stream);
  assert_memory_equal(actual, expected, sizeof actual);
}

/* Each of three iterations takes two items and gives their sum. */
static void feed(void **state) {
  service s;
  request r;
  int32_t sum[COUNT];
  size_t size;
  start(NULL, 30, &s, &r);
  MUST_FAIL(XRT_TIMEOUT, "the infeed was still empty", xrt_execute, BUFFERS(&s, &r), s.stream);
  MUST_FAIL(XRT_TIMEOUT, "the outfeed was still empty", xrt_context_pop, s.context, XRT_CHANNEL_FEED, sum,
            sizeof sum, NULL, 0);
  MUST_FAIL(XRT_INVALID_ARGUMENT, "nothing on channel 3", xrt_context_push, s.context, 3, sum, sizeof sum, 0);
  MUST(xrt_context_push, s.context, XRT_CHANNEL_FEED, "abc", 3, 0);
  MUST_FAIL(XRT_INVALID_ARGUMENT, "takes 16 bytes, but the item pushed has 3", xrt_execute, BUFFERS(&s, &r),
            s.stream);
  for (int32_t i = 0; i < 6; i++)
    MUST(xrt_context_push, s.context, XRT_CHANNEL_FEED, ((int32_t[]){i, 1, 2, -i}), sizeof sum, 0);
  MUST(xrt_execute, BUFFERS(&s, &r), s.stream);
  MUST_FAIL(XRT_INVALID_ARGUMENT, "has 16 bytes", xrt_context_pop, s.context, XRT_CHANNEL_FEED, sum, 4, &size,
            0);
  assert_int_equal(size, sizeof sum);
  /* The third is left for the context to free. */
  for (int32_t i = 0; i < 2; i++) {
    MUST(xrt_context_pop, s.context, XRT_CHANNEL_FEED, sum, sizeof sum, &size, 0);
    assert_memory_equal(sum, ((int32_t[]){4 * i + 1, 2, 4, -4 * i - 1}), sizeof sum);
  }
  request_close(&s, &r);
  service_close(&s);
}

static void *answer(void *object) {
  const service *s = object;
  int32_t values[COUNT];
  MUST(xrt_context_pop, s->context, QUESTION, values, sizeof values, NULL, XRT_FOREVER);
  MUST_FAIL(XRT_BUSY, "another call is using the context", xrt_wait, s->context, 0);
  for (size_t i = 0; i < COUNT; i++) values[i] *= 10;
  MUST(xrt_context_push, s->context, ANSWER, values, sizeof values, XRT_FOREVER);
  return NULL;
}

/* Sends its input, and adds the answer to it. */
static void channels(void **state) {
  service s;
  request r;
  pthread_t other;
  start(NULL, 0, &s, &r);
  MUST(xrt_buffer_write, s.device, r.inputs[0], ((int32_t[]){1, 2, 3, 4}), COUNT * sizeof(int32_t), s.stream);
  pthread_create(&other, NULL, answer, &s);
  MUST(xrt_execute, BUFFERS(&s, &r), s.stream);
  pthread_join(other, NULL);
  assert_output(&s, &r, (int32_t[]){11, 22, 33, 44});
  request_close(&s, &r);
  service_close(&s);
}

static uint64_t launches(void) {
  return xrt_emulator_calls("cuLaunchKernelEx") + xrt_emulator_calls("cuGraphLaunch");
}

static bool count_up(void *user, const xrt_callback_call *call, xrt_error *error) {
  /* The kernel between the start and the end is already on its way. */
  assert_int_equal(launches(), 1);
  for (int32_t i = 0; i < COUNT; i++)
    ((int32_t *)call->result_data[0])[i] = ((const int32_t *)call->arguments[0].data)[i] + i;
  strcpy(error->message, "not today");
  return *(bool *)user;
}

static void handler(void **state) {
  service s;
  request r;
  xrt_registry *registry;
  bool succeeds = false;
  MUST(xrt_registry_create, &registry);
  MUST(xrt_registry_add_computation, registry, "on_host", count_up, &succeeds);
  start(registry, 0, &s, &r);
  xrt_registry_destroy(registry);
  MUST_FAIL(XRT_ABORTED, "not today", xrt_execute, BUFFERS(&s, &r), s.stream);
  succeeds = true;
  xrt_emulator_reset_calls();
  MUST(xrt_execute, BUFFERS(&s, &r), s.stream);
  assert_output(&s, &r, (int32_t[]){0, 1, 2, 3});
  request_close(&s, &r);
  service_close(&s);
}

/* Stores its seed. */
static void seeds(void **state) {
  service s;
  request r;
  uint64_t seen[3];
  start(NULL, 0, &s, &r);
  for (size_t i = 0; i < 3; i++) {
    MUST(xrt_execute, BUFFERS(&s, &r), s.stream);
    MUST(xrt_buffer_read, s.device, r.outputs[0], &seen[i], sizeof *seen, s.stream);
  }
  assert_true(seen[0] && seen[0] != seen[1] && seen[1] != seen[2] && seen[0] != seen[2]);
  request_close(&s, &r);
  service_close(&s);
}

int main(int count, char **words) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(feed), cmocka_unit_test(channels),
                                     cmocka_unit_test(handler), cmocka_unit_test(seeds)};
  if (count != 4) return 2;
  cmocka_set_test_filter(words[1]);
  model = words[2];
  mode = strcmp(words[3], "graph") == 0 ? XRT_MODE_GRAPH : XRT_MODE_STREAM;
  return cmocka_run_group_tests(tests, NULL, NULL);
}
