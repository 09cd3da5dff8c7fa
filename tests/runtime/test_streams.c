/* One context on several streams. The emulator reports a race if its requests are not ordered. */
#include <cuda.h>
#include <pthread.h>

#include "tests/runtime/request.h"

static uint64_t ordering_calls(void) {
  return xrt_emulator_calls("cuEventRecord") + xrt_emulator_calls("cuCtxRecordEvent") +
         xrt_emulator_calls("cuStreamWaitEvent") + xrt_emulator_calls("cuCtxSynchronize");
}

static void alternate(xrt_mode mode, bool starts_on_default_stream) {
  service s;
  request r[2];
  xrt_stream other;
  service_open("0.10.2/mlp", mode, NULL, &s);
  MUST(xrt_stream_create, s.device, &other);
  xrt_stream streams[] = {starts_on_default_stream ? NULL : s.stream, other};
  for (int i = 0; i < 2; i++) request_open(&s, &r[i]);
  for (int i = 0; i < 6; i++) MUST(xrt_execute, BUFFERS(&s, &r[i % 2]), streams[i % 2]);
  MUST(xrt_wait, s.context, XRT_FOREVER);
  for (int i = 0; i < 2; i++) request_check(&s, &r[i]);
  for (int i = 0; i < 2; i++) request_close(&s, &r[i]);
  xrt_stream_destroy(s.device, other);
  service_close(&s);
}

static void requests_on_two_streams_run_in_order(void **state) {
  alternate(XRT_MODE_GRAPH, false);
  alternate(XRT_MODE_STREAM, false);
  alternate(XRT_MODE_GRAPH, true);
  assert_true(xrt_emulator_set("DRIVER_VERSION", "12040"));
  alternate(XRT_MODE_GRAPH, false);
  assert_true(xrt_emulator_set("DRIVER_VERSION", NULL));
}

static void the_earlier_stream_may_be_busy_or_gone(void **state) {
  service s;
  request r;
  sem_t gate;
  service_open("0.10.2/mlp", XRT_MODE_GRAPH, NULL, &s);
  request_open(&s, &r);
  for (int i = 0; i < 3; i++) {
    xrt_stream brief;
    MUST(xrt_stream_create, s.device, &brief);
    if (i == 0) service_hold(&s, brief, &gate);
    MUST(xrt_execute, BUFFERS(&s, &r), brief);
    xrt_stream_destroy(s.device, brief);
    MUST(xrt_execute, BUFFERS(&s, &r), s.stream);
  }
  MUST_FAIL(XRT_TIMEOUT, "still running", xrt_wait, s.context, 20);
  sem_post(&gate);
  MUST(xrt_wait, s.context, XRT_FOREVER);
  request_check(&s, &r);
  request_close(&s, &r);
  service_close(&s);
}

static void one_stream_at_a_time_costs_nothing(void **state) {
  service s;
  request r;
  xrt_stream other;
  service_open("0.10.2/mlp", XRT_MODE_GRAPH, NULL, &s);
  MUST(xrt_stream_create, s.device, &other);
  request_open(&s, &r);
  xrt_emulator_reset_calls();
  for (int i = 0; i < 3; i++) MUST(xrt_execute, BUFFERS(&s, &r), other);
  MUST(xrt_wait, s.context, XRT_FOREVER);
  request_run(&s, &r);
  assert_int_equal(ordering_calls(), 0);
  request_close(&s, &r);
  xrt_stream_destroy(s.device, other);
  service_close(&s);
}

typedef struct {
  service s;
  request r;
  xrt_status status;
} job;

static void *execute_on_own_stream(void *object) {
  job *own = object;
  own->status = xrt_execute(BUFFERS(&own->s, &own->r), CU_STREAM_PER_THREAD, NULL);
  return NULL;
}

static void each_thread_has_its_own_default_stream(void **state) {
  job shared;
  pthread_t thread;
  service_open("0.10.2/mlp", XRT_MODE_GRAPH, NULL, &shared.s);
  request_open(&shared.s, &shared.r);
  MUST(xrt_execute, BUFFERS(&shared.s, &shared.r), CU_STREAM_PER_THREAD);
  assert_int_equal(pthread_create(&thread, NULL, execute_on_own_stream, &shared), 0);
  pthread_join(thread, NULL);
  assert_int_equal(shared.status, XRT_OK);
  MUST(xrt_wait, shared.s.context, XRT_FOREVER);
  request_check(&shared.s, &shared.r);
  request_close(&shared.s, &shared.r);
  service_close(&shared.s);
}

static void copies_need_not_block(void **state) {
  service s;
  sem_t gate;
  xrt_buffer host, device;
  service_open("0.10.2/add", XRT_MODE_AUTO, NULL, &s);
  MUST(xrt_buffer_allocate, s.device, XRT_MEMORY_PINNED_HOST, 8, &host);
  MUST(xrt_buffer_allocate, s.device, XRT_MEMORY_DEVICE, 4, &device);
  uint32_t *words = host.data;
  words[0] = 7;
  words[1] = 0;
  service_hold(&s, s.stream, &gate);
  MUST(xrt_buffer_write_async, s.device, device, &words[0], 4, s.stream);
  MUST(xrt_buffer_read_async, s.device, device, &words[1], 4, s.stream);
  MUST_FAIL(XRT_INVALID_ARGUMENT, "the buffer has 4", xrt_buffer_read_async, s.device, device, words, 8,
            s.stream);
  assert_int_equal(words[1], 0);
  sem_post(&gate);
  MUST(xrt_stream_synchronize, s.device, s.stream);
  assert_int_equal(words[1], 7);
  xrt_buffer_free(s.device, host);
  xrt_buffer_free(s.device, device);
  service_close(&s);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(requests_on_two_streams_run_in_order),
      cmocka_unit_test(the_earlier_stream_may_be_busy_or_gone),
      cmocka_unit_test(one_stream_at_a_time_costs_nothing),
      cmocka_unit_test(each_thread_has_its_own_default_stream),
      cmocka_unit_test(copies_need_not_block),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
