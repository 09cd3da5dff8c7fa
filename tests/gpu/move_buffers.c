/* move_buffers EXPECTED TOLERANCE CONTEXTS MODEL [OPTION...]: runs a case on new buffers each time, in that
 * many contexts at once. Fails on a wrong result, on a write past a buffer, and if a graph is built again
 * instead of updated. It takes the options of `xrt run`. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/pool.h"
#include "frontends/cli/bench/device_call.h"
#include "tests/gpu/comparison.h"

/* The first calls build a context's graphs. */
enum { BUILDING_CALLS = 2, CALL_COUNT = 4 };
/* xrt pads its allocations, which hides an overrun from compute-sanitizer. So the padding is marked. */
enum { GUARD_BYTES = 1024, GUARD_MARK = 0xa5 };

typedef struct {
  session *opened;
  xrt_call calls[CALL_COUNT];
  xrt_context_statistics when_built;
  pthread_t thread;
  xrt_error error;
} worker;

typedef bool guard_function(xrt_device *device, xrt_buffer guard, const char *name);

static bool mark_guard(xrt_device *device, xrt_buffer guard, const char *name) {
  uint8_t bytes[GUARD_BYTES];
  TRY_XRT(xrt_buffer_write, device, guard, memset(bytes, GUARD_MARK, sizeof bytes), sizeof bytes, NULL);
  return true;
}

static bool check_guard(xrt_device *device, xrt_buffer guard, const char *name) {
  uint8_t bytes[GUARD_BYTES];
  TRY_XRT(xrt_buffer_read, device, guard, bytes, sizeof bytes, NULL);
  for (size_t i = 0; i < sizeof bytes; i++) {
    if (bytes[i] != GUARD_MARK) return fail("byte %zu past the end of %s was written", i, name);
  }
  return true;
}

static bool visit_guards(const session *opened, const xrt_call *call, guard_function *visit) {
  const xrt_model_function *function = opened->function;
  for (size_t i = 0; i < call->input_count + call->output_count; i++) {
    bool is_input = i < call->input_count;
    const xrt_value *value = is_input ? &call->inputs[i] : &call->outputs[i - call->input_count];
    const char *name = (is_input ? function->inputs[i] : function->outputs[i - call->input_count])->name;
    if (!value->size) continue;
    TRY(visit(opened->ranks.devices[0], (xrt_buffer){(char *)value->data + value->size, GUARD_BYTES}, name));
  }
  return true;
}

static bool prepare(const session_options *options, worker *self) {
  TRY(session_open(options, &self->opened) && session_start(self->opened, false));
  xrt_stream stream;
  TRY(device_stream_create(self->opened, &stream));
  for (size_t i = 0; i < CALL_COUNT; i++) {
    TRY(device_call_create(self->opened, stream, &self->calls[i]) &&
        visit_guards(self->opened, &self->calls[i], mark_guard));
  }
  return true;
}

static void *work(void *argument) {
  worker *self = argument;
  for (size_t i = 0; i < CALL_COUNT; i++) {
    if (i == BUILDING_CALLS) self->when_built = *xrt_context_get_statistics(self->opened->contexts[0]);
    if (xrt_runner_run(self->opened->runner, &self->calls[i], &self->error) != XRT_OK) break;
  }
  return NULL;
}

static bool check_outputs(const session *opened, const xrt_call *call, const xrt_safetensors *expected,
                          double tolerance) {
  for (size_t i = 0; i < call->output_count; i++) {
    xrt_array actual = array_for(opened->function->outputs[i], opened->sizes);
    const xrt_array *wanted = xrt_safetensors_find(expected, actual.name);
    if (!wanted) return fail("nothing is expected of %s", actual.name);
    void *data = pool_allocate(actual.size, 1);
    TRY_XRT(xrt_buffer_read, opened->ranks.devices[0], ((xrt_buffer){call->outputs[i].data, actual.size}),
            data, actual.size, NULL);
    actual.data = data;
    TRY(compare_array(&actual, wanted, tolerance));
  }
  return true;
}

static bool judge(const worker *self, const xrt_safetensors *expected, double tolerance) {
  if (self->error.status != XRT_OK) return fail("%s", self->error.message);
  for (size_t i = 0; i < CALL_COUNT; i++) {
    TRY(check_outputs(self->opened, &self->calls[i], expected, tolerance));
    TRY(visit_guards(self->opened, &self->calls[i], check_guard));
  }
  const xrt_context_statistics *now = xrt_context_get_statistics(self->opened->contexts[0]);
  printf("%" PRIu64 " nodes were updated\n", now->node_updates - self->when_built.node_updates);
  if (now->fallback) return fail("%s", now->fallback);
  return now->graph_builds == self->when_built.graph_builds ||
         fail("the results are right, but the driver refused an update, so graphs were built again");
}

static bool run_case(const session_options *options, const char *expected_path, double tolerance,
                     size_t count) {
  xrt_safetensors *expected;
  worker *workers = POOL_NEW(worker, count);
  TRY(open_arrays(expected_path, &expected));
  for (size_t i = 0; i < count; i++) TRY(prepare(options, &workers[i]));
  size_t started = 0;
  while (started < count && pthread_create(&workers[started].thread, NULL, work, &workers[started]) == 0)
    started++;
  for (size_t i = 0; i < started; i++) (void)pthread_join(workers[i].thread, NULL);
  if (started < count) return fail("cannot start a thread");
  for (size_t i = 0; i < count; i++) TRY(judge(&workers[i], expected, tolerance));
  return true;
}

int main(int count, char **words) {
  enum { OWN_WORDS = 3 };
  if (count <= OWN_WORDS + 1) {
    report("usage: move_buffers EXPECTED TOLERANCE CONTEXTS MODEL [OPTION...]");
    return EXIT_USAGE;
  }
  session_options options = {.settings.context.max_buffer_sets = 1};
  size_t context_count = strtoul(words[3], NULL, 10);
  bool is_right =
      argp_parse(&session_argp, count - OWN_WORDS, words + OWN_WORDS, ARGP_IN_ORDER, NULL, &options) == 0 &&
      run_case(&options, words[1], strtod(words[2], NULL), context_count ? context_count : 1);
  pool_release();
  return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
