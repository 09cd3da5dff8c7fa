/* Memory stays flat over many executions with changing pointers, and many loads and unloads.
 *
 * usage: soak [EXECUTIONS LOADS]   (for each model and mode) */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "tests/reliability/heap.h"
#include "tests/reliability/life.h"
#include "tests/runtime/request.h"

/* More sets of buffers come back than a context keeps graphs for. */
enum { PLACES = 1024, RETURNING_SETS = 24, WARM_UP = 2000, STEP = 256, SLACK_KIB = 2048 };

static size_t execution_count = 5000, load_count = 20;

typedef struct {
  size_t blocks;
  int64_t handles;
  long peak_kib;
} usage;

static usage measure(void) {
  struct rusage used;
  getrusage(RUSAGE_SELF, &used);
  return (usage){heap_live(), xrt_emulator_live(NULL), used.ru_maxrss};
}

static void assert_flat(const life *l, const char *work, size_t count, usage before) {
  usage after = measure();
  printf("%s, %s mode, %zu %s: blocks %zu to %zu, handles %lld to %lld, peak %ld to %ld KiB\n",
         l->path + sizeof XRT_FIXTURES, l->mode == XRT_MODE_GRAPH ? "graph" : "stream", count, work,
         before.blocks, after.blocks, (long long)before.handles, (long long)after.handles, before.peak_kib,
         after.peak_kib);
  assert_int_equal(after.blocks, before.blocks);
  assert_int_equal(after.handles, before.handles);
  /* Sanitizers hold on to what is freed. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  assert_in_range(after.peak_kib - before.peak_kib, 0, SLACK_KIB);
#endif
}

static void start(life *l) {
  for (size_t i = 0; i < STAGE_COUNT; i++) MUST(stages[i].run, l);
}

static void stop(life *l) {
  for (size_t i = STAGE_COUNT; i-- > 0;) stages[i].undo(l);
}

static void execute_many(life *l, const xrt_buffer *pools, size_t count, unsigned *seed) {
  size_t inputs = l->info->input_count, outputs = l->info->output_count;
  xrt_buffer buffers[MAX_TENSORS];
  for (size_t done = 0; done < count; done++) {
    bool is_new = rand_r(seed) % 2;
    size_t returning = (size_t)rand_r(seed) % RETURNING_SETS;
    for (size_t i = 0; i < inputs + outputs; i++) {
      size_t offset = STEP * (is_new ? (size_t)rand_r(seed) % PLACES : returning);
      buffers[i] = (xrt_buffer){(char *)pools[i].data + offset, pools[i].size - offset};
    }
    MUST(xrt_execute, l->context, buffers, inputs, buffers + inputs, outputs, l->memory->stream);
    if (done % 8 == 0) MUST(xrt_wait, l->context, XRT_FOREVER);
  }
  MUST(xrt_wait, l->context, XRT_FOREVER);
}

static void soak_executions(life *l) {
  xrt_buffer pools[MAX_TENSORS] = {0};
  unsigned seed = 1;
  start(l);
  for (size_t i = 0; i < l->info->input_count + l->info->output_count; i++) {
    MUST(xrt_buffer_allocate, l->devices[0], XRT_MEMORY_DEVICE,
         l->memory->buffers[0][i].size + (size_t)PLACES * STEP, &pools[i]);
  }
  execute_many(l, pools, WARM_UP, &seed);
  usage before = measure();
  execute_many(l, pools, execution_count, &seed);
  assert_flat(l, "executions", execution_count, before);
  for (size_t i = 0; i < MAX_TENSORS; i++) xrt_buffer_free(l->devices[0], pools[i]);
  stop(l);
}

static void soak_loads(life *l) {
  usage before = {0};
  for (size_t i = 0; i <= load_count; i++) {
    start(l);
    MUST(life_request, l, 0);
    stop(l);
    if (i == 0) before = measure();
  }
  assert_flat(l, "loads", load_count, before);
}

static void for_each_model(void (*soak)(life *)) {
  static const char *const paths[] = {XRT_FIXTURES "/models/classifier",
                                      XRT_FIXTURES "/0.10.2/nested_control/model.xla",
                                      XRT_FIXTURES "/0.10.2/mlp_cublaslt/model.xla"};
  static life subject;
  for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
    for (xrt_mode mode = XRT_MODE_GRAPH; mode <= XRT_MODE_STREAM; mode++) {
      subject = (life){.path = paths[i], .mode = mode};
      soak(&subject);
    }
  }
}

static void executions_leave_memory_flat(void **state) {
  for_each_model(soak_executions);
}

static void loads_leave_memory_flat(void **state) {
  for_each_model(soak_loads);
}

int main(int count, char **words) {
  if (count == 3) {
    execution_count = strtoul(words[1], NULL, 10);
    load_count = strtoul(words[2], NULL, 10);
  }
  if (!xrt_emulator_set("COMPUTE", "0") || !xrt_emulator_set("SCALARS", "1,0,0,0,0,0,0")) return EXIT_FAILURE;
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(loads_leave_memory_flat),
      cmocka_unit_test(executions_leave_memory_flat),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
