/* Order between streams, the race checker, and progress. */
#include <sched.h>

#include "tests/driver/support.h"

/* Holds both streams until the host has submitted everything, however slow the machine is. */
static void close_gate(void) {
  OK(cuStreamWaitValue32(the.stream, (uintptr_t)the.pinned, 1, CU_STREAM_WAIT_VALUE_EQ));
  order_streams(the.stream, the.side);
}

static void open_gate(void) {
  __atomic_store_n(the.pinned, 1, __ATOMIC_RELEASE);
}

static void a_stream_keeps_its_order(void **state) {
  for (uint32_t i = 1; i <= 100; i++) OK(i % 2 ? set_word(the.stream, 0, i) : copy_word(the.stream, i, 0));
  assert_int_equal(read_word(2), 1);
  assert_int_equal(read_word(100), 99);
}

static void an_event_orders_two_streams(void **state) {
  OK(set_word(the.side, 0, 7));
  order_streams(the.side, the.stream);
  OK(copy_word(the.stream, 1, 0));
  assert_int_equal(read_word(1), 7);
}

static void a_missing_wait_gives_a_wrong_answer(void **state) {
  SET("RACES", "0");
  close_gate();
  OK(set_word(the.side, 0, 7));
  OK(copy_word(the.stream, 1, 0));
  open_gate();
  OK(cuCtxSynchronize());
  assert_int_equal(read_word(1), 0);
}

static void a_missing_wait_is_a_race_in_any_order(void **state) {
  SET("SEED", "0");
  OK(set_word(the.side, 3, 7));
  OK(copy_word(the.stream, 1, 3));
  FAILS(cuCtxSynchronize(), LAUNCH_FAILED, "race: a memset (device 0, stream");
  FAILS(cuStreamSynchronize(the.side), LAUNCH_FAILED, "reads 4 bytes at offset 12");
}

static void overwriting_what_another_stream_reads_is_a_race(void **state) {
  OK(copy_word(the.stream, 1, 0));
  OK(cuEventRecord(the.event, the.stream));
  OK(copy_word(the.stream, 2, 0));
  OK(cuStreamWaitEvent(the.side, the.event, 0));
  OK(set_word(the.side, 0, 7));
  FAILS(cuCtxSynchronize(), LAUNCH_FAILED, "no path");
}

static void shared_reads_and_neighbouring_writes_are_no_race(void **state) {
  OK(copy_word(the.stream, 1, 0));
  OK(copy_word(the.side, 2, 0));
  OK(cuCtxSynchronize());
}

static void what_the_host_has_seen_finish_comes_first(void **state) {
  OK(set_word(the.side, 0, 7));
  OK(cuEventRecord(the.event, the.side));
  while (cuEventQuery(the.event) == CUDA_ERROR_NOT_READY) sched_yield();
  OK(copy_word(the.stream, 1, 0));
  while (cuStreamQuery(the.stream) == CUDA_ERROR_NOT_READY) sched_yield();
  OK(set_word(the.side, 1, 8));
  OK(cuStreamSynchronize(the.side));
  assert_int_equal(read_word(1), 8);
}

static void the_legacy_stream_orders_blocking_streams(void **state) {
  CUstream blocking;
  OK(cuStreamCreate(&blocking, CU_STREAM_DEFAULT));
  OK(set_word(blocking, 0, 7));
  OK(copy_word(NULL, 1, 0));
  OK(copy_word(CU_STREAM_PER_THREAD, 2, 1));
  OK(cuStreamSynchronize(CU_STREAM_LEGACY));
  OK(cuStreamDestroy(blocking));
  assert_int_equal(read_word(2), 7);
}

static void the_legacy_stream_does_not_order_other_streams(void **state) {
  OK(set_word(NULL, 0, 7));
  OK(copy_word(the.stream, 1, 0));
  FAILS(cuCtxSynchronize(), LAUNCH_FAILED, "stream 0");
}

static void a_destroyed_stream_finishes_its_work(void **state) {
  CUstream brief;
  OK(cuStreamCreate(&brief, CU_STREAM_NON_BLOCKING));
  OK(set_word(brief, 0, 7));
  OK(cuStreamDestroy(brief));
  FAILS(set_word(brief, 0, 8), INVALID_HANDLE, "not a live stream");
  OK(cuCtxSynchronize());
  assert_int_equal(read_word(0), 7);
}

static void an_event_of_the_context_follows_a_destroyed_stream(void **state) {
  CUstream brief;
  OK(cuStreamCreate(&brief, CU_STREAM_NON_BLOCKING));
  OK(cuStreamWaitValue32(brief, (uintptr_t)the.pinned, 1, CU_STREAM_WAIT_VALUE_EQ));
  OK(set_word(brief, 0, 7));
  OK(cuStreamDestroy(brief));
  OK(cuCtxRecordEvent(the.context, the.event));
  OK(cuStreamWaitEvent(the.stream, the.event, 0));
  const CUresult early = cuStreamQuery(the.stream);
  open_gate();
  assert_int_equal(early, CUDA_ERROR_NOT_READY);
  assert_int_equal(read_word(0), 7);
}

static void work_goes_on_while_the_host_watches_a_flag(void **state) {
  OK(set_word(the.side, 0, 7));
  OK(cuStreamWriteValue32(the.side, (uintptr_t)the.pinned, 1, 0));
  while (!__atomic_load_n(the.pinned, __ATOMIC_ACQUIRE)) sched_yield();
  assert_int_equal(read_word(0), 7);
}

static void a_value_in_memory_orders_two_streams(void **state) {
  OK(cuStreamWaitValue32(the.stream, word(9), 5, CU_STREAM_WAIT_VALUE_GEQ));
  OK(copy_word(the.stream, 1, 0));
  assert_int_equal(cuStreamQuery(the.stream), CUDA_ERROR_NOT_READY);
  OK(set_word(the.side, 0, 7));
  OK(cuStreamWriteValue32(the.side, word(9), 6, 0));
  assert_int_equal(read_word(1), 7);
}

static void an_endless_wait_is_reported(void **state) {
  SET("TIMEOUT", "1");
  OK(cuStreamWaitValue32(the.stream, word(0), 1, CU_STREAM_WAIT_VALUE_EQ));
  FAILS(cuStreamSynchronize(the.stream), LAUNCH_TIMEOUT, "deadlock");
}

static void try_cuda(void *result) {
  *(CUresult *)result = cuStreamQuery(the.side);
}

static void a_host_function_cannot_call_cuda(void **state) {
  CUresult result = CUDA_SUCCESS;
  OK(cuLaunchHostFunc(the.stream, try_cuda, &result));
  OK(cuStreamSynchronize(the.stream));
  assert_int_equal(result, CUDA_ERROR_NOT_PERMITTED);
}

static void await_flag(void *flag) {
  while (!__atomic_load_n((uint32_t *)flag, __ATOMIC_ACQUIRE)) sched_yield();
}

static void a_blocked_host_function_holds_up_only_its_stream(void **state) {
  SET("SEED", "0");
  OK(cuLaunchHostFunc(the.stream, await_flag, the.pinned));
  OK(cuStreamWriteValue32(the.side, (uintptr_t)the.pinned, 1, 0));
  OK(cuStreamSynchronize(the.stream));
}

static void only_finished_timing_events_have_a_time(void **state) {
  CUevent start;
  CUevent end;
  OK(cuEventCreate(&start, 0));
  OK(cuEventCreate(&end, 0));
  float milliseconds = -1;
  FAILS(cuEventElapsedTime(&milliseconds, start, end), INVALID_HANDLE, "never recorded");
  OK(cuEventRecord(start, the.stream));
  close_gate();
  OK(cuEventRecord(end, the.stream));
  assert_int_equal(cuEventElapsedTime(&milliseconds, start, end), CUDA_ERROR_NOT_READY);
  open_gate();
  OK(cuEventSynchronize(end));
  OK(cuEventElapsedTime(&milliseconds, start, end));
  assert_true(milliseconds > 0);
  FAILS(cuEventElapsedTime(&milliseconds, start, the.event), INVALID_HANDLE, "without timing");
  OK(cuEventDestroy(start));
  OK(cuEventDestroy(end));
}

static void work_needs_the_context_of_its_stream(void **state) {
  CUcontext other;
  OK(cuDevicePrimaryCtxRetain(&other, 1));
  OK(cuCtxPushCurrent(other));
  FAILS(set_word(the.stream, 0, 1), INVALID_HANDLE, "current context on device 1");
  OK(cuCtxSetCurrent(NULL));
  OK(cuCtxSetCurrent(NULL));
  FAILS(set_word(the.stream, 0, 1), INVALID_CONTEXT, "no context");
  OK(cuCtxSetCurrent(the.context));
  OK(cuDevicePrimaryCtxRelease(1));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(a_stream_keeps_its_order),
      TEST(an_event_orders_two_streams),
      TEST(a_missing_wait_gives_a_wrong_answer),
      TEST(a_missing_wait_is_a_race_in_any_order),
      TEST(overwriting_what_another_stream_reads_is_a_race),
      TEST(shared_reads_and_neighbouring_writes_are_no_race),
      TEST(what_the_host_has_seen_finish_comes_first),
      TEST(the_legacy_stream_orders_blocking_streams),
      TEST(the_legacy_stream_does_not_order_other_streams),
      TEST(a_destroyed_stream_finishes_its_work),
      TEST(an_event_of_the_context_follows_a_destroyed_stream),
      TEST(work_goes_on_while_the_host_watches_a_flag),
      TEST(a_value_in_memory_orders_two_streams),
      TEST(an_endless_wait_is_reported),
      TEST(a_host_function_cannot_call_cuda),
      TEST(a_blocked_host_function_holds_up_only_its_stream),
      TEST(only_finished_timing_events_have_a_time),
      TEST(work_needs_the_context_of_its_stream),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
