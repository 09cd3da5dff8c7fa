/* Choosing variants, padding, batches, and arrays on either side. */
#include <stdlib.h>

#include "tests/runner/support.h"

enum { MAX_ROWS = 4, MAX_LENGTH = 8, ELEMENTS = MAX_ROWS * MAX_LENGTH, CASES = 400 };

static void the_smallest_variant_that_fits_is_chosen(void **state) {
  xrt_runner *runner = open_runner(RUNNER_MODEL("sizes"), XRT_MODE_AUTO, (xrt_runner_options){0});
  int32_t x[ELEMENTS] = {0};
  const int64_t cases[][4] = {{1, 1, 2, 3}, {2, 3, 2, 3}, {3, 2, 4, 3}, {1, 4, 4, 8}, {4, 8, 4, 8}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    xrt_value input = {x, (size_t)(cases[i][0] * cases[i][1]) * sizeof *x, cases[i], 2};
    xrt_call call = call_of("padded", &input, 1, NULL, 0);
    const xrt_model_variant *variant;
    int64_t sizes[XRT_MAX_SIZES];
    MUST(xrt_runner_check, runner, &call, sizes, &variant);
    assert_memory_equal(sizes, cases[i], 2 * sizeof *sizes);
    assert_memory_equal(variant->sizes, cases[i] + 2, 2 * sizeof *sizes);
  }
  xrt_runner_destroy(runner);
}

static void bad_calls_say_what_is_wrong(void **state) {
  xrt_runner *runner = open_runner(RUNNER_MODEL("sizes"), XRT_MODE_AUTO, (xrt_runner_options){0});
  int32_t x[45] = {0}, y[ELEMENTS];
  const struct {
    const char *function;
    xrt_value input;
    const char *message;
  } cases[] = {
      {"mixing",
       {x, 36, (int64_t[]){3, 3}, 2},
       "no batch size 3, only 2, 4, and padding could change the results: it takes a mean"},
      {"padded", {x, 180, (int64_t[]){5, 9}, 2}, "no batch size 5, only 2, 4; export a larger one"},
      {"padded",
       {x, 24, (int64_t[]){2, 3}, 2, XRT_TYPE_F32},
       "input x is s32[batch,length], but got f32[2,3]"},
      {"padded", {x, 20, (int64_t[]){2, 3}, 2}, "s32[batch=2,length=3], but got [2,3] in 20 bytes"},
      {"padded", {x, 0, (int64_t[]){0, 3}, 2}, "but got [0,3]"},
      {"padded", {x, 24, (int64_t[]){-2, -3}, 2}, "but got [-2,-3]"},
      {"padded", {x, 0, (int64_t[]){INT64_MAX, INT64_MAX}, 2}, "but got [9223372036854775807,"},
      {"padded", {x, 24, (int64_t[]){6}, 1}, "but got [6]"},
      {"padded", {x, 24}, "s32[batch,length], but got 24 bytes"},
      {"padded", {NULL, 24, (int64_t[]){2, 3}, 2}, "input x is NULL"},
      {"narrow", {(int8_t[]){-8, 7, 100, 0}, 4}, "input x has 100 at element 2, which does not fit s4"},
      {"absent", {0}, "it has padded, transposed"},
      {NULL, {0}, "several functions"},
  };
  xrt_value outputs[] = {HOST(y), {0}};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    xrt_call call = call_of(cases[i].function, &cases[i].input, 1, outputs, 2);
    MUST_FAIL(XRT_INVALID_ARGUMENT, cases[i].message, xrt_runner_run, runner, &call);
  }
  xrt_value input = {x, 24, (int64_t[]){2, 3}, 2};
  xrt_call calls[] = {call_of("mixing", &input, 1, outputs, 2), call_of("mixing", &input, 1, outputs, 2)};
  MUST_FAIL(XRT_INVALID_ARGUMENT, "cannot share a batch: it takes a mean", xrt_runner_run_batch, runner,
            calls, 2);
  outputs[0].size = 23;
  MUST_FAIL(XRT_INVALID_ARGUMENT, "needs 24 bytes, but has 23", xrt_runner_run, runner, calls);
  calls->output_count = 1;
  MUST_FAIL(XRT_INVALID_ARGUMENT, "gives 2 outputs", xrt_runner_run, runner, calls);
  calls->struct_size = 0;
  MUST_FAIL(XRT_INVALID_ARGUMENT, "struct_size", xrt_runner_run, runner, calls);
  xrt_runner_destroy(runner);
}

static void sizes_come_from_the_bytes_and_the_call(void **state) {
  xrt_runner *runner = open_runner(RUNNER_MODEL("sizes"), XRT_MODE_AUTO, (xrt_runner_options){0});
  int32_t x[] = {1, 2, 3, 4, 5, 6}, seen[ELEMENTS];
  xrt_call call = call_of("padded", &HOST(x), 1, (xrt_value[]){{0}, HOST(seen)}, 2);
  call.sizes = (int64_t[]){0, 2};
  MUST(xrt_runner_run, runner, &call);
  ASSERT_ROW(seen, 1, 2, 0, 3, 4, 0, 5, 6, 0, 5, 6, 0);
  int8_t narrow[] = {-8, 7, -1, 0}, back[4];
  call = call_of("narrow", &HOST(narrow), 1, &HOST(back), 1);
  MUST(xrt_runner_run, runner, &call);
  assert_memory_equal(back, narrow, sizeof back);
  xrt_runner_destroy(runner);
}

/* One call of a random batch. Each of its arrays is on the host or on the device, and there perhaps
 * misaligned. */
typedef struct {
  int64_t shape[2];
  int32_t x[ELEMENTS], y[ELEMENTS], seen[ELEMENTS];
  xrt_value values[3];
  xrt_buffer blocks[3];
} member;

static void place(xrt_device *device, member *m, unsigned *seed) {
  size_t size = (size_t)(m->shape[0] * m->shape[1]) * sizeof *m->x;
  m->values[0] = (xrt_value){m->x, size, m->shape, 2};
  m->values[1] = (xrt_value){m->y, size};
  m->values[2] = HOST(m->seen);
  for (size_t i = 0; i < 3; i++) {
    xrt_value *value = &m->values[i];
    if (rand_r(seed) % 2) continue;
    size_t offset = rand_r(seed) % 4 ? 0 : 4;
    MUST(xrt_buffer_allocate, device, XRT_MEMORY_DEVICE, value->size + offset, &m->blocks[i]);
    xrt_buffer used = {(char *)m->blocks[i].data + offset, value->size};
    MUST(xrt_buffer_write, device, used, value->data, value->size, NULL);
    value->data = used.data;
    value->is_on_device = true;
  }
}

static void collect(xrt_device *device, member *m) {
  for (size_t i = 0; i < 3; i++) {
    xrt_value value = m->values[i];
    if (i && value.is_on_device) {
      MUST(xrt_buffer_read, device, ((xrt_buffer){value.data, value.size}), i == 1 ? m->y : m->seen,
           value.size, NULL);
    }
    xrt_buffer_free(device, m->blocks[i]);
  }
  assert_memory_equal(m->y, m->x, m->values[0].size);
}

/* The program must have seen the calls' rows, zeros after each, and then copies of the last row. */
static void check_seen(const member *members, size_t count, bool is_transposed) {
  int32_t rows[MAX_ROWS][MAX_LENGTH] = {{0}}, expected[ELEMENTS] = {0};
  int64_t row_count = 0, length = 0;
  for (const member *m = members; m < members + count; m++) {
    for (int64_t i = 0; i < m->shape[0]; i++)
      memcpy(rows[row_count++], m->x + i * m->shape[1], (size_t)m->shape[1] * sizeof *m->x);
    if (m->shape[1] > length) length = m->shape[1];
  }
  int64_t padded_length = is_transposed || length > 3 ? 8 : 3,
          padded_rows = padded_length == 8 || row_count > 2 ? 4 : 2;
  for (int64_t i = 0; i < padded_rows; i++) {
    for (int64_t j = 0; j < padded_length; j++) {
      expected[is_transposed ? j * padded_rows + i : i * padded_length + j] =
          rows[i < row_count ? i : row_count - 1][j];
    }
  }
  for (size_t i = 0; i < count; i++) assert_memory_equal(members[i].seen, expected, sizeof expected);
}

static void run_random_batch(xrt_runner *runner, unsigned *seed) {
  xrt_device *device = xrt_runner_get_info(runner)->devices[0];
  member members[MAX_ROWS] = {0};
  xrt_call calls[MAX_ROWS];
  bool is_transposed = rand_r(seed) % 4 == 0;
  int64_t usual_length = rand_r(seed) % 2 ? 3 : 8;
  size_t count = 0;
  for (int left = 1 + rand_r(seed) % MAX_ROWS; left; count++) {
    member *m = &members[count];
    m->shape[0] = 1 + rand_r(seed) % left;
    m->shape[1] = rand_r(seed) % 3 ? usual_length : 1 + rand_r(seed) % usual_length;
    left -= (int)m->shape[0];
    for (size_t i = 0; i < ELEMENTS; i++) m->x[i] = rand_r(seed);
    place(device, m, seed);
    calls[count] = call_of(is_transposed ? "transposed" : "padded", m->values, 1, m->values + 1, 2);
  }
  if (rand_r(seed) % 2) {
    MUST(xrt_runner_run_batch, runner, calls, count);
  } else {
    xrt_request *request;
    MUST(xrt_runner_submit, runner, calls, count, &request);
    memset(calls, 0, sizeof calls);
    MUST(xrt_request_wait, request, XRT_FOREVER);
    xrt_request_release(request);
  }
  for (size_t i = 0; i < count; i++) collect(device, &members[i]);
  check_seen(members, count, is_transposed);
}

static void random_batches_are_joined_padded_and_cut_apart(void **state) {
  unsigned seed = 1;
  for (xrt_mode mode = XRT_MODE_AUTO; mode <= XRT_MODE_STREAM; mode++) {
    xrt_runner *runner =
        open_runner(RUNNER_MODEL("sizes"), mode, (xrt_runner_options){.is_lazy = mode == XRT_MODE_GRAPH});
    for (int i = 0; i < CASES; i++) run_random_batch(runner, &seed);
    xrt_runner_destroy(runner);
  }
}

static void arrays_on_the_device_are_not_copied(void **state) {
  xrt_runner *runner = open_runner(XRT_FIXTURES "/models/linear", XRT_MODE_GRAPH, (xrt_runner_options){0});
  xrt_device *device = xrt_runner_get_info(runner)->devices[0];
  float x[4] = {1, 2, 3, 4}, on_host[6], on_device[6];
  xrt_call call = call_of(NULL, &HOST(x), 1, &HOST(on_host), 1);
  MUST(xrt_runner_run, runner, &call);
  xrt_buffer input, output;
  MUST(xrt_buffer_allocate, device, XRT_MEMORY_DEVICE, sizeof x, &input);
  MUST(xrt_buffer_allocate, device, XRT_MEMORY_DEVICE, sizeof on_device, &output);
  MUST(xrt_buffer_write, device, input, x, sizeof x, NULL);
  xrt_value values[] = {{input.data, input.size, .is_on_device = true},
                        {output.data, output.size, .is_on_device = true}};
  call = call_of(NULL, values, 1, values + 1, 1);
  xrt_emulator_reset_calls();
  MUST(xrt_runner_run, runner, &call);
  assert_int_equal(xrt_emulator_calls("cuMemcpyAsync") + xrt_emulator_calls("cuMemcpyHtoDAsync_v2") +
                       xrt_emulator_calls("cuMemcpyDtoHAsync_v2"),
                   0);
  assert_int_equal(xrt_emulator_calls("cuGraphLaunch"), 1);
  MUST(xrt_buffer_read, device, output, on_device, sizeof on_device, NULL);
  assert_memory_equal(on_device, on_host, sizeof on_host);
  xrt_buffer_free(device, input);
  xrt_buffer_free(device, output);
  xrt_runner_destroy(runner);
}

static void a_version_1_folder_is_never_padded(void **state) {
  xrt_runner *runner = open_runner(XRT_FIXTURES "/models/classifier", XRT_MODE_AUTO, (xrt_runner_options){0});
  float x[3][4] = {{0}};
  xrt_call call = call_of(NULL, &HOST(x), 1, (xrt_value[2]){{0}}, 2);
  MUST_FAIL(XRT_INVALID_ARGUMENT, "no proof that its rows are independent", xrt_runner_run, runner, &call);
  xrt_runner_destroy(runner);
}

static void a_runner_can_load_one_function(void **state) {
  xrt_runner *runner =
      open_runner(RUNNER_MODEL("sizes"), XRT_MODE_AUTO, (xrt_runner_options){.function = "narrow"});
  int8_t x[4] = {0};
  xrt_call call = call_of(NULL, &HOST(x), 1, &HOST(x), 1);
  MUST(xrt_runner_run, runner, &call);
  call.function = "padded";
  MUST_FAIL(XRT_INVALID_ARGUMENT, "has loaded only narrow", xrt_runner_run, runner, &call);
  xrt_runner_destroy(runner);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      RUNNER_TEST(the_smallest_variant_that_fits_is_chosen),
      RUNNER_TEST(bad_calls_say_what_is_wrong),
      RUNNER_TEST(sizes_come_from_the_bytes_and_the_call),
      RUNNER_TEST(random_batches_are_joined_padded_and_cut_apart),
      RUNNER_TEST(arrays_on_the_device_are_not_copied),
      RUNNER_TEST(a_version_1_folder_is_never_padded),
      RUNNER_TEST(a_runner_can_load_one_function),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
