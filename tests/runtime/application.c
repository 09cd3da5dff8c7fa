/* The application's side of the programs in test_requests.py.
 *
 * usage: application TEST MODEL graph|stream */
#include "tests/runtime/request.h"

enum { COUNT = 64 };

static const char *model;
static xrt_mode mode;

static void start(int64_t timeout_ms, service *s, request *r) {
  xrt_program *program;
  xrt_context_options options = {sizeof options, .timeout_ms = timeout_ms};
  MUST(xrt_program_load, model, NULL, &program);
  service_start(program, mode, &options, s);
  request_open(s, r);
}

static void times_out(void **state) {
  service s;
  request r;
  xrt_error error;
  start(50, &s, &r);
  for (int i = 0; i < 2; i++)
    assert_failure(request_outcome(&s, &r, &error), &error, XRT_TIMEOUT, "deadline");
  request_close(&s, &r);
  service_close(&s);
}

static void is_cancelled(void **state) {
  service s;
  request r;
  xrt_error error;
  start(XRT_FOREVER, &s, &r);
  for (int i = 0; i < 2; i++)
    assert_failure(request_cancelled(&s, &r, &error), &error, XRT_CANCELLED, "cancelled");
  request_close(&s, &r);
  service_close(&s);
}

/* Gives the copies that the request made. The outputs are input 0 plus one, and plus two. */
static uint64_t run_and_count_copies(const service *s, const request *r, int32_t start) {
  int32_t values[COUNT], results[COUNT];
  for (int32_t i = 0; i < COUNT; i++) values[i] = start + i;
  for (int i = 0; i < 2; i++)
    MUST(xrt_buffer_write, s->device, r->inputs[i], values, sizeof values, s->stream);
  xrt_emulator_reset_calls();
  MUST(xrt_execute, BUFFERS(s, r), s->stream);
  uint64_t copies = xrt_emulator_calls("cuMemcpyDtoDAsync_v2");
  for (int32_t output = 0; output < 2; output++) {
    MUST(xrt_buffer_read, s->device, r->outputs[output], results, sizeof results, s->stream);
    for (int32_t i = 0; i < COUNT; i++) assert_int_equal(results[i], start + i + 1 + output);
  }
  return copies;
}

/* Kernels read past input 0 and output 0, and past nothing else. */
static void is_staged(void **state) {
  service s;
  request r;
  start(0, &s, &r);
  service_enter(&s);
  page_end ends[4];
  for (int i = 0; i < 4; i++) ends[i] = page_end_map(COUNT * sizeof(int32_t));
  request harmless = {{r.inputs[0], ends[1].buffer}, {r.outputs[0], ends[3].buffer}};
  request exposed = {{ends[0].buffer, ends[1].buffer}, {ends[2].buffer, ends[3].buffer}};
  for (int32_t round = 0; round < 3; round++) {
    assert_int_equal(run_and_count_copies(&s, &exposed, round), 2);
    assert_int_equal(run_and_count_copies(&s, &harmless, 10 * round), 0);
  }
  exposed.inputs[1].data = (char *)exposed.inputs[1].data + 16;
  MUST_FAIL(XRT_INVALID_ARGUMENT, "ends before that", xrt_execute, BUFFERS(&s, &exposed), s.stream);
  for (int i = 0; i < 4; i++) page_end_unmap(ends[i]);
  service_leave();
  request_close(&s, &r);
  service_close(&s);
}

/* The program stores its seed, which is new for each request. */
static void survives_refused_updates(void **state) {
  service s;
  request r;
  uint64_t seeds[3];
  assert_true(xrt_emulator_set("REFUSE", "cuGraphExecMemsetNodeSetParams"));
  start(0, &s, &r);
  MUST(xrt_context_bind, BUFFERS(&s, &r));
  for (size_t i = 0; i < 3; i++) {
    uint64_t builds = s.statistics->graph_builds;
    MUST(xrt_execute, BUFFERS(&s, &r), s.stream);
    MUST(xrt_buffer_read, s.device, r.outputs[0], &seeds[i], sizeof *seeds, s.stream);
    assert_int_equal(s.statistics->graph_builds, builds + 1);
  }
  assert_true(seeds[0] != seeds[1] && seeds[1] != seeds[2]);
  assert_null(s.statistics->fallback);
  request_close(&s, &r);
  service_close(&s);
}

int main(int count, char **words) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(times_out), cmocka_unit_test(is_cancelled),
                                     cmocka_unit_test(is_staged), cmocka_unit_test(survives_refused_updates)};
  if (count != 4) return 2;
  cmocka_set_test_filter(words[1]);
  model = words[2];
  mode = strcmp(words[3], "graph") == 0 ? XRT_MODE_GRAPH : XRT_MODE_STREAM;
  return cmocka_run_group_tests(tests, NULL, NULL);
}
