/* Model folders through the C API: what is listed, and when weights are uploaded, shared and freed. */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <xrt.h>

#include "emulator/driver/control.h"
#include "tests/support/must.h"

#define MODEL(name) XRT_FIXTURES "/models/" name

enum { THREADS = 4 };

static const float sample[4] = {1, 2, 3, 4}, sample_logits[6] = {3.75F, -4, 4.75F, 2.5F, -8, 0.75F};

static xrt_model *load(const char *path) {
  xrt_model *model;
  MUST(xrt_model_load, path, NULL, &model);
  return model;
}

static xrt_device *open_device(int32_t ordinal) {
  xrt_device *device;
  MUST(xrt_device_open, &((xrt_device_options){sizeof(xrt_device_options), XRT_BACKEND_EMULATOR, ordinal}),
       &device);
  return device;
}

static xrt_program *find(const xrt_model *model, const char *name, size_t batch_size) {
  xrt_program *program;
  MUST(xrt_model_find_program, model, name, batch_size, &program);
  return program;
}

static void count_uploaded(void *user, size_t done, size_t total) {
  if (done == total) atomic_fetch_add((atomic_size_t *)user, total);
}

/* An executable, and the bytes that making it uploaded. */
typedef struct {
  xrt_device *device;
  xrt_program *program;
  xrt_executable *executable;
  atomic_size_t uploaded;
  xrt_status status;
} creation;

static void *create(void *object) {
  creation *c = object;
  xrt_executable_options options = {sizeof options, .progress = count_uploaded,
                                    .progress_user = &c->uploaded};
  c->status = xrt_executable_create(c->device, c->program, &options, &c->executable, NULL);
  return NULL;
}

static size_t upload(xrt_device *device, xrt_program *program, xrt_executable **out_executable) {
  creation c = {device, program};
  create(&c);
  assert_int_equal(c.status, XRT_OK);
  *out_executable = c.executable;
  return c.uploaded;
}

/* For the classifier at batch size 1. Outputs alternate between two places, so that its graph is moved. */
static void check_classifier(xrt_device *device, xrt_executable *executable) {
  xrt_context *context;
  xrt_buffer input, outputs[2][2];
  MUST(xrt_context_create, executable, NULL, &context);
  MUST(xrt_buffer_allocate, device, XRT_MEMORY_DEVICE, sizeof sample, &input);
  MUST(xrt_buffer_write, device, input, sample, sizeof sample, NULL);
  for (int turn = 0; turn < 2; turn++) {
    float logits[6];
    for (int i = 0; i < 2; i++)
      MUST(xrt_buffer_allocate, device, XRT_MEMORY_DEVICE, sizeof logits, &outputs[turn][i]);
    MUST(xrt_execute, context, &input, 1, outputs[turn], 2, NULL);
    MUST(xrt_buffer_read, device, outputs[turn][1], logits, sizeof logits, NULL);
    assert_memory_equal(logits, sample_logits, sizeof logits);
  }
  xrt_context_destroy(context);
  for (int i = 0; i < 4; i++) xrt_buffer_free(device, outputs[i / 2][i % 2]);
  xrt_buffer_free(device, input);
}

static void functions_and_batch_sizes_are_listed(void **state) {
  xrt_model *model = load(MODEL("classifier"));
  const xrt_model_function *function = xrt_model_get_function(model, 0);
  assert_null(xrt_model_get_function(model, 1));
  assert_non_null(strstr(xrt_model_get_info(model)->manifest, "xrt-model"));
  assert_string_equal(function->name, "predict");
  assert_int_equal(function->variant_count, 2);
  assert_int_equal(function->variants[1]->batch_size, 4);
  assert_int_equal(function->input_batch_axes[0], 0);
  xrt_program *program = find(model, NULL, 4);
  const xrt_program_info *info = xrt_program_get_info(program);
  assert_ptr_equal(program, function->variants[1]->program);
  assert_int_equal(info->input_count, 1);
  assert_int_equal(info->input_bytes, 4 * sizeof sample);
  assert_int_equal(info->weight_bytes, (24 + 6) * sizeof(float));
  assert_string_equal(xrt_program_get_output(program, 1)->name, "logits");
  xrt_model_destroy(model);
}

static void aliases_count_without_the_weights(void **state) {
  xrt_model *model = load(MODEL("accumulator"));
  xrt_program *step = find(model, "step", 0);
  assert_string_equal(xrt_program_get_input(step, 1)->name, "state.total");
  assert_int_equal(xrt_program_get_input(step, 1)->alias, 2);
  assert_int_equal(xrt_program_get_output(step, 2)->alias, 1);
  assert_int_equal(xrt_model_get_function(model, 1)->output_batch_axes[2], XRT_NO_BATCH_AXIS);
  xrt_model_destroy(model);
}

static void an_executable_is_a_model_of_one_function(void **state) {
  xrt_model *model = load(MODEL("linear/linear.xla"));
  assert_null(xrt_model_get_info(model)->manifest);
  assert_int_equal(xrt_program_get_info(find(model, NULL, 0))->input_count, 3);
  assert_int_equal(xrt_model_get_function(model, 0)->input_batch_axes[2], XRT_NO_BATCH_AXIS);
  xrt_model_destroy(model);
}

static void null_arguments_are_refused(void **state) {
  xrt_model *model;
  xrt_program *program;
  assert_int_equal(xrt_model_load(NULL, NULL, &model, NULL), XRT_INVALID_ARGUMENT);
  assert_int_equal(xrt_model_load(MODEL("linear"), NULL, NULL, NULL), XRT_INVALID_ARGUMENT);
  assert_int_equal(xrt_model_find_program(NULL, NULL, 0, &program, NULL), XRT_INVALID_ARGUMENT);
  assert_null(xrt_model_get_info(NULL));
  xrt_model_destroy(NULL);
}

static void weights_stay_until_the_last_executable_goes(void **state) {
  xrt_model *model = load(MODEL("classifier"));
  xrt_device *device = open_device(0), *same = open_device(0), *other = open_device(1);
  xrt_executable *four, *one, *elsewhere;
  size_t size = upload(device, find(model, NULL, 4), &four);
  assert_true(size > 0);
  assert_int_equal(upload(same, find(model, NULL, 1), &one), 0);
  assert_int_equal(upload(other, find(model, NULL, 1), &elsewhere), size);
  xrt_executable_destroy(four);
  xrt_model_destroy(model);
  check_classifier(same, one);
  check_classifier(other, elsewhere);
  xrt_executable_destroy(one);
  xrt_executable_destroy(elsewhere);
  assert_int_equal(xrt_emulator_live("allocation"), 0);
  xrt_device_destroy(device);
  xrt_device_destroy(same);
  xrt_device_destroy(other);
}

static void a_function_uploads_only_what_it_reads_and_is_missing(void **state) {
  xrt_model *model = load(MODEL("accumulator"));
  xrt_device *device = open_device(0);
  xrt_executable *start, *step;
  size_t one_weight = upload(device, find(model, "start", 0), &start);
  assert_int_equal(xrt_program_get_info(find(model, "start", 0))->weight_count, 1);
  assert_int_equal(xrt_program_get_info(find(model, "step", 0))->weight_count, 3);
  assert_int_equal(upload(device, find(model, "step", 0), &step), 2 * one_weight);
  xrt_executable_destroy(start);
  xrt_executable_destroy(step);
  assert_int_equal(upload(device, find(model, "step", 0), &step), 3 * one_weight);
  xrt_executable_destroy(step);
  xrt_device_destroy(device);
  xrt_model_destroy(model);
}

static void threads_upload_once(void **state) {
  xrt_model *model = load(MODEL("classifier"));
  xrt_device *device = open_device(0);
  creation creations[THREADS] = {0};
  pthread_t threads[THREADS];
  int uploaders = 0;
  for (int i = 0; i < THREADS; i++) {
    creations[i].device = device;
    creations[i].program = find(model, NULL, 1);
    assert_int_equal(pthread_create(&threads[i], NULL, create, &creations[i]), 0);
  }
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < THREADS; i++) {
    uploaders += creations[i].uploaded > 0;
    check_classifier(device, creations[i].executable);
    xrt_executable_destroy(creations[i].executable);
  }
  assert_int_equal(uploaders, 1);
  xrt_device_destroy(device);
  xrt_model_destroy(model);
}

static void a_failed_upload_leaves_nothing(void **state) {
  xrt_model *model = load(MODEL("classifier"));
  xrt_device *device = open_device(0);
  int64_t live = xrt_emulator_live(NULL);
  bool has_failed = true;
  for (uint64_t nth = 1; has_failed; nth++) {
    creation c = {device, find(model, NULL, 1)};
    xrt_emulator_fail_call(nth);
    create(&c);
    has_failed = xrt_emulator_fail_call(0) == 0;
    if (!has_failed) assert_int_equal(c.status, XRT_OK);
    if (c.status == XRT_OK) check_classifier(device, c.executable);
    xrt_executable_destroy(c.executable);
    assert_int_equal(xrt_emulator_live(NULL), live);
  }
  xrt_device_destroy(device);
  xrt_model_destroy(model);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(functions_and_batch_sizes_are_listed),
      cmocka_unit_test(aliases_count_without_the_weights),
      cmocka_unit_test(an_executable_is_a_model_of_one_function),
      cmocka_unit_test(null_arguments_are_refused),
      cmocka_unit_test(weights_stay_until_the_last_executable_goes),
      cmocka_unit_test(a_function_uploads_only_what_it_reads_and_is_missing),
      cmocka_unit_test(threads_upload_once),
      cmocka_unit_test(a_failed_upload_leaves_nothing),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
