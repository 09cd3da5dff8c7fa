/* Counting, failing, tracing, and the modes that do not compute. */
#include <stdlib.h>
#include <unistd.h>

#include "tests/driver/support.h"

static void calls_and_handles_are_counted(void **state) {
  xrt_emulator_reset_calls();
  const int64_t before = xrt_emulator_live("allocation");
  CUdeviceptr memory;
  OK(cuMemAlloc(&memory, 4));
  assert_int_equal(xrt_emulator_live("allocation"), before + 1);
  OK(cuMemFree(memory));
  assert_int_equal(xrt_emulator_calls("cuMemAlloc_v2"), 1);
  assert_int_equal(xrt_emulator_calls("cuLaunchKernel"), 0);
}

static void the_nth_call_fails_once(void **state) {
  xrt_emulator_fail_call(2);
  OK(set_word(the.stream, 0, 1));
  FAILS(set_word(the.stream, 0, 2), OUT_OF_MEMORY, "told to fail this call to cuMemsetD32Async");
  assert_int_equal(xrt_emulator_fail_call(0), 0);
  assert_int_equal(read_word(0), 1);
}

static void a_refused_function_always_fails(void **state) {
  SET("REFUSE", "cuInit,cuGraphInstantiateWithFlags");
  FAILS(instantiate(), NOT_SUPPORTED, "refuse");
  FAILS(instantiate(), NOT_SUPPORTED, "refuse");
}

static void a_fault_stays_on_its_device_until_the_last_release(void **state) {
  CUcontext other;
  for (int round = 0; round < 2; round++) {
    OK(cuDevicePrimaryCtxRetain(&other, 1));
    OK(cuCtxSynchronize_v2(other));
    xrt_emulator_fault_device(1);
    FAILS(cuCtxSynchronize_v2(other), ILLEGAL_ADDRESS, "told to fault");
    OK(cuCtxSynchronize());
    OK(cuDevicePrimaryCtxRelease(1));
  }
  FAILS(cuCtxSynchronize_v2(other), CONTEXT_IS_DESTROYED, "released");
}

static void bad_settings_are_refused(void **state) {
  assert_false(xrt_emulator_set("DEVICES", "33"));
  assert_false(xrt_emulator_set("COMPUTE", "yes"));
  assert_false(xrt_emulator_set("COLOUR", "1"));
}

static void entry_points_are_found_by_version(void **state) {
  void *function;
  CUdriverProcAddressQueryResult result;
  OK(cuGetProcAddress("cuMemAlloc", &function, 12000, 0, &result));
  assert_ptr_equal(function, cuMemAlloc_v2);
  OK(cuGetProcAddress("cuCtxSynchronize", &function, 12000, 0, &result));
  assert_ptr_equal(function, cuCtxSynchronize);
  OK(cuGetProcAddress("cuGraphConditionalHandleCreate", &function, 12000, 0, &result));
  assert_int_equal(result, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
}

static void with_computing_off_only_copies_happen(void **state) {
  SET("COMPUTE", "0");
  OK(set_word(the.stream, 0, 7));
  assert_int_equal(read_word(0), 0);
  SET("COMPUTE", "copies");
  OK(set_word(the.stream, 0, 7));
  OK(launch(the.stream, "store", word(0), 8));
  OK(library_increment(the.stream, 0, 0));
  assert_int_equal(read_word(0), 7);
  SET("SCALARS", "5,6");
  for (uint32_t i = 0; i < 3; i++) assert_int_equal(read_word(0), 5 + i % 2);
}

static void a_trace_names_pointers_by_allocation(void **state) {
  char path[] = "/tmp/xrt-trace-XXXXXX";
  const int file = mkstemp(path);
  kernel("store");
  SET("TRACE", path);
  unlink(path);
  xrt_emulator_mark("a \"name\"", NULL, 0);
  OK(launch_with(the.stream, "store", word(2), 7, OVERLAPPING));
  add_set(the.graph, add_set(the.graph, NULL, 0, 1), 1, 2);
  OK(run_graph());
  char text[2048] = {0};
  assert_true(read(file, text, sizeof text - 1) > 0);
  close(file);
  assert_non_null(strstr(text, "{\"op\":\"mark\",\"name\":\"a \\u0022name\\u0022\"}\n"));
  assert_non_null(strstr(
      text, "\"name\":\"store\",\"grid\":[1,1,1],\"block\":[1,1,1],\"smem\":0,\"pdl\":1,\"args\":[\"a"));
  assert_non_null(strstr(text, "+8\",\"0x0000000000000007\"],\"dev\":0"));
  assert_non_null(
      strstr(text, "+4\",\"value\":2,\"element\":4,\"bytes\":4,\"node\":1,\"depth\":1,\"deps\":[0]"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(calls_and_handles_are_counted),
      TEST(the_nth_call_fails_once),
      TEST(a_refused_function_always_fails),
      TEST(a_fault_stays_on_its_device_until_the_last_release),
      TEST(bad_settings_are_refused),
      TEST(entry_points_are_found_by_version),
      TEST(with_computing_off_only_copies_happen),
      TEST(a_trace_names_pointers_by_allocation),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
