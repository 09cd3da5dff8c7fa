/* Runners on the emulator, for the folders that make_fixtures.py encodes. */
#pragma once

#include "emulator/driver/control.h"
#include "tests/support/must.h"

#define RUNNER_MODEL(name) XRT_FIXTURES "/runner/" name
#define HOST(array) ((xrt_value){.data = (void *)(array), .size = sizeof(array)})
#define ROW(...) ((const int32_t[]){__VA_ARGS__})
#define ASSERT_ROW(array, ...) assert_memory_equal(array, ROW(__VA_ARGS__), sizeof ROW(__VA_ARGS__))

static inline xrt_runner *open_runner(const char *path, xrt_mode mode, xrt_runner_options options) {
  xrt_runner *runner;
  options.struct_size = sizeof options;
  options.device_options =
      &(xrt_device_options){.struct_size = sizeof(xrt_device_options), .backend = XRT_BACKEND_EMULATOR};
  options.executable_options =
      &(xrt_executable_options){.struct_size = sizeof(xrt_executable_options), .mode = mode};
  MUST(xrt_runner_open, path, &options, &runner);
  return runner;
}

static inline xrt_call call_of(const char *function, const xrt_value *inputs, size_t input_count,
                               const xrt_value *outputs, size_t output_count) {
  return (xrt_call){.struct_size = sizeof(xrt_call),
                    .function = function,
                    .inputs = inputs,
                    .input_count = input_count,
                    .outputs = outputs,
                    .output_count = output_count};
}

static inline int expect_nothing_left(void **state) {
  assert_int_equal(xrt_emulator_live(NULL), 0);
  return 0;
}

#define RUNNER_TEST(name) cmocka_unit_test_teardown(name, expect_nothing_left)
