/* Several GPUs in one process. */
#include <cuda.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "emulator/driver/control.h"
#include "tests/multi/ranks.h"

enum { IMPATIENT_MS = 100 };

typedef struct {
  const char *name;
  xrt_mode mode;
  const char *collective; /* How a message names the first. */
} scenario;

static xrt_team *make_team(const ranks *opened, xrt_mode mode) {
  xrt_executable_options options = {sizeof options, mode};
  xrt_team *team = NULL;
  MUST(xrt_team_create, opened->devices, opened->count, opened->program, &options, NULL, &team);
  return team;
}

static void assert_runs(const ranks *opened, xrt_team *team, float scale) {
  ranks_upload(opened, scale);
  MUST(xrt_team_execute, team, opened->requests, opened->count);
  MUST(xrt_team_wait, team, PATIENT_MS);
  for (uint32_t rank = 0; rank < opened->count; rank++) ranks_assert_results(opened, rank, scale);
}

/* With a stale counter, a kernel on peer memory would not wait, and would sum an earlier request's data. */
static void consecutive_requests(void **state) {
  const scenario *given = *state;
  ranks opened;
  ranks_open(given->name, &opened);
  xrt_team *team = make_team(&opened, given->mode);
  for (int i = 0; i < 4; i++) assert_runs(&opened, team, (float)(1 << i));
  for (int i = 0; i < 3; i++) MUST(xrt_team_execute, team, opened.requests, opened.count);
  assert_runs(&opened, team, 1);
  const xrt_context_statistics *counts = xrt_context_get_statistics(xrt_team_get_context(team, 1));
  assert_int_equal(counts->graph_launches, given->mode == XRT_MODE_GRAPH ? counts->executions : 0);
  assert_int_equal(counts->graph_builds, given->mode == XRT_MODE_GRAPH);
  xrt_team_destroy(team);
  ranks_close(&opened);
}

static void per_thread_streams(void **state) {
  const scenario *given = *state;
  ranks opened;
  ranks_open(given->name, &opened);
  xrt_team *team = make_team(&opened, given->mode);
  xrt_team_request requests[MAX_RANKS];
  for (uint32_t rank = 0; rank < opened.count; rank++) {
    requests[rank] = opened.requests[rank];
    requests[rank].stream = CU_STREAM_PER_THREAD;
  }
  ranks_upload(&opened, 1);
  MUST(xrt_team_execute, team, requests, opened.count);
  MUST(xrt_team_wait, team, PATIENT_MS);
  for (uint32_t rank = 0; rank < opened.count; rank++) ranks_assert_results(&opened, rank, 1);
  xrt_team_destroy(team);
  ranks_close(&opened);
}

static void move_output(ranks *opened, uint32_t rank) {
  xrt_buffer old = opened->output_buffers[rank][0];
  MUST(xrt_buffer_allocate, opened->devices[rank], XRT_MEMORY_DEVICE, old.size,
       &opened->output_buffers[rank][0]);
  xrt_buffer_free(opened->devices[rank], old);
}

/* With room for one graph, each new set of buffers updates it, and on one rank alone. */
static void moving_buffers(void **state) {
  const scenario *given = *state;
  ranks opened;
  ranks_open(given->name, &opened);
  xrt_executable_options options = {sizeof options, given->mode};
  xrt_context_options one_set = {sizeof one_set, .max_buffer_sets = 1};
  xrt_team *team = NULL;
  MUST(xrt_team_create, opened.devices, opened.count, opened.program, &options, &one_set, &team);
  for (uint32_t rank = 0; rank < opened.count; rank++) {
    move_output(&opened, rank);
    assert_runs(&opened, team, (float)(1 << rank));
  }
  xrt_team_destroy(team);
  ranks_close(&opened);
}

/* The emulator's NCCL refuses ranks that launch different captures, and no abort ends while one is kept. */
static void new_graphs_on_one_rank_reuse_its_captures(void **state) {
  (void)state;
  ranks opened;
  ranks_open("0.10.2/transformer_tensor_parallel", &opened);
  xrt_team *team = make_team(&opened, XRT_MODE_GRAPH);
  xrt_context *first = xrt_team_get_context(team, 0);
  const xrt_team_request *own = &opened.requests[0];
  float results[2][2 * 32 * 96];
  for (size_t i = 0; i < 2; i++) {
    move_output(&opened, 0);
    MUST(xrt_context_bind, first, own->inputs, own->input_count, own->outputs, own->output_count);
    MUST(xrt_team_execute, team, opened.requests, opened.count);
    MUST(xrt_team_wait, team, PATIENT_MS);
    MUST(xrt_buffer_read, opened.devices[0], own->outputs[0], results[i], sizeof results[i], own->stream);
  }
  assert_memory_equal(results[0], results[1], sizeof results[0]);
  assert_int_equal(xrt_context_get_statistics(first)->graph_builds,
                   2 * xrt_context_get_statistics(xrt_team_get_context(team, 1))->graph_builds);
  MUST(rank_execute, &opened, 0, first);
  xrt_context_cancel(first);
  MUST_FAIL(XRT_CANCELLED, "communicators are aborted", xrt_wait, first, XRT_FOREVER);
  xrt_team_destroy(team);
  ranks_close(&opened);
}

static void late_rank(void **state) {
  const scenario *given = *state;
  ranks opened;
  ranks_open(given->name, &opened);
  xrt_team *team = make_team(&opened, given->mode);
  assert_runs(&opened, team, 1);
  xrt_context *early = xrt_team_get_context(team, 0), *late = xrt_team_get_context(team, 3);
  MUST(rank_execute, &opened, 0, early);
  MUST_FAIL(XRT_TIMEOUT, "still running", xrt_wait, early, IMPATIENT_MS);
  xrt_context_cancel(early);
  MUST_FAIL(XRT_CANCELLED, given->collective, xrt_wait, early, XRT_FOREVER);
  MUST_FAIL(XRT_ABORTED, "make the context anew", rank_execute, &opened, 0, early);
  /* Whatever the first rank wrote as it gave up, the late one must not take it for a result. */
  xrt_status status = rank_execute(&opened, 3, late, NULL);
  assert_int_equal(status == XRT_OK ? xrt_wait(late, IMPATIENT_MS, NULL) : status, XRT_TIMEOUT);
  MUST(xrt_team_reconnect, team, NULL);
  assert_runs(&opened, team, 2);
  xrt_team_destroy(team);
  ranks_close(&opened);
}

static void a_poll_only_looks(void **state) {
  const scenario *given = *state;
  ranks opened;
  ranks_open(given->name, &opened);
  xrt_team *team = make_team(&opened, given->mode);
  assert_runs(&opened, team, 1);
  ranks_upload(&opened, 2);
  xrt_context *early = xrt_team_get_context(team, 0);
  MUST(rank_execute, &opened, 0, early);
  for (int64_t timeout_ms = 0; timeout_ms < 3; timeout_ms++)
    MUST_FAIL(XRT_TIMEOUT, "still running", xrt_team_wait, team, timeout_ms);
  for (uint32_t rank = 1; rank < opened.count; rank++)
    MUST(rank_execute, &opened, rank, xrt_team_get_context(team, rank));
  xrt_status status;
  while ((status = xrt_team_wait(team, 0, NULL)) == XRT_TIMEOUT) continue;
  assert_int_equal(status, XRT_OK);
  for (uint32_t rank = 0; rank < opened.count; rank++) ranks_assert_results(&opened, rank, 2);
  /* A caller that gives up needs only to destroy the contexts. */
  MUST(rank_execute, &opened, 0, early);
  MUST_FAIL(XRT_TIMEOUT, "still running", xrt_wait, early, IMPATIENT_MS);
  xrt_team_destroy(team);
  ranks_close(&opened);
}

static _Atomic time_t skipped_seconds;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"), no_sanitize("address", "thread", "undefined"))) int clock_gettime(
    clockid_t clock, struct timespec *out_time) {
  int result = (int)syscall(SYS_clock_gettime, clock, out_time);
  if (clock == CLOCK_MONOTONIC) out_time->tv_sec += skipped_seconds;
  return result;
}

static void a_dead_rank_ends_the_request_at_the_timeout(void **state) {
  const struct {
    int64_t timeout_ms;
    time_t seconds;
  } cases[] = {{0, 600}, {200000, 200}};
  assert_true(xrt_emulator_set("TIMEOUT", "10000"));
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    ranks opened;
    xrt_team *team;
    ranks_open("0.10.2/all_reduce", &opened);
    xrt_context_options options = {sizeof options, .timeout_ms = cases[i].timeout_ms};
    MUST(xrt_team_create, opened.devices, opened.count, opened.program, NULL, &options, &team);
    assert_runs(&opened, team, 1);
    xrt_context *early = xrt_team_get_context(team, 0);
    MUST(rank_execute, &opened, 0, early);
    MUST_FAIL(XRT_TIMEOUT, "still running", xrt_wait, early, 0);
    skipped_seconds += cases[i].seconds / 2;
    MUST_FAIL(XRT_TIMEOUT, "still running", xrt_wait, early, 0);
    skipped_seconds += cases[i].seconds / 2;
    MUST_FAIL(XRT_TIMEOUT, "late or dead", xrt_wait, early, PATIENT_MS);
    xrt_team_destroy(team);
    ranks_close(&opened);
  }
  assert_true(xrt_emulator_set("TIMEOUT", NULL));
}

static void refused_buffers_leave_the_ranks_in_step(void **state) {
  (void)state;
  ranks opened;
  ranks_open("0.10.2/all_reduce", &opened);
  xrt_team *team = make_team(&opened, XRT_MODE_AUTO);
  opened.input_buffers[2][0].size--;
  MUST_FAIL(XRT_INVALID_ARGUMENT, "rank 2", xrt_team_execute, team, opened.requests, opened.count);
  MUST_FAIL(XRT_INVALID_ARGUMENT, "3 requests", xrt_team_execute, team, opened.requests, 3);
  opened.input_buffers[2][0].size++;
  assert_runs(&opened, team, 1);
  xrt_team_destroy(team);
  ranks_close(&opened);
}

static void ranks_that_never_come(void **state) {
  (void)state;
  ranks opened;
  ranks_open("0.10.2/all_reduce", &opened);
  xrt_team *team = NULL;
  xrt_unique_id id;
  MUST_FAIL(XRT_INVALID_ARGUMENT, "set unique_id", xrt_team_create, opened.devices, 2, opened.program, NULL,
            NULL, &team);
  xrt_executable_options last = {sizeof last, .partition = 3};
  MUST_FAIL(XRT_INVALID_ARGUMENT, "do not fit", xrt_team_create, opened.devices, 2, opened.program, &last,
            NULL, &team);
  MUST(xrt_unique_id_create, opened.devices[0], &id);
  xrt_context_options options = {sizeof options, .timeout_ms = IMPATIENT_MS, .unique_id = &id};
  MUST_FAIL(XRT_TIMEOUT, "connecting for all_reduce", xrt_team_create, opened.devices, 3, opened.program,
            NULL, &options, &team);
  assert_null(team);
  ranks_close(&opened);
}

static void shardings_are_described(void **state) {
  (void)state;
  ranks opened;
  ranks_open("0.12.1/mesh_2x2", &opened);
  const xrt_sharding *sharding = xrt_program_get_output_sharding(opened.program, 0);
  assert_int_equal(sharding->whole->dimensions[1], 2 * sharding->part->dimensions[1]);
  assert_int_equal(sharding->split_count, 2);
  assert_int_equal(sharding->splits[1].dimension, 1);
  assert_string_equal(sharding->mesh->axis_names[sharding->splits[1].axis], "y");
  assert_null(xrt_program_get_input_sharding(opened.program, 1));
  MUST_FAIL(XRT_INVALID_ARGUMENT, "no rank 4", xrt_sharding_split, sharding, 4, NULL, NULL);
  ranks_close(&opened);
}

#define IN_MODE(test, name, mode, collective)                      \
  {                                                                \
#test " " name " " #mode, test, .initial_state = &(scenario) { \
      name, XRT_MODE_##mode, collective                            \
    }                                                              \
  }
#define SCENARIO(test, name, collective) \
  IN_MODE(test, name, STREAM, collective), IN_MODE(test, name, GRAPH, collective)

/* Giving up reads a word that a GPU fills, and fills flags that a kernel polls, while the GPU is at work. */
__attribute__((visibility("default"))) const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void) {
  return "race:run_memset";
}

int main(void) {
  const struct CMUnitTest tests[] = {
      SCENARIO(consecutive_requests, "0.10.2/all_reduce", NULL),
      SCENARIO(consecutive_requests, "0.11.2/peer_all_reduce", NULL),
      SCENARIO(consecutive_requests, "0.12.1/peer_all_reduce", NULL),
      SCENARIO(per_thread_streams, "0.10.2/all_reduce", NULL),
      IN_MODE(moving_buffers, "0.10.2/all_reduce", GRAPH, NULL),
      IN_MODE(moving_buffers, "0.11.2/peer_all_reduce", GRAPH, NULL),
      SCENARIO(late_rank, "0.9.2/reduce_scatter", "(reduce_scatter "),
      SCENARIO(late_rank, "0.10.2/all_reduce", "thunk 2 (all_reduce "),
      SCENARIO(late_rank, "0.11.2/peer_all_reduce", "(collective_kernel "),
      SCENARIO(late_rank, "0.12.1/peer_all_reduce", "(collective_kernel "),
      SCENARIO(a_poll_only_looks, "0.10.2/all_reduce", NULL),
      SCENARIO(a_poll_only_looks, "0.11.2/peer_all_reduce", NULL),
      cmocka_unit_test(a_dead_rank_ends_the_request_at_the_timeout),
      cmocka_unit_test(new_graphs_on_one_rank_reuse_its_captures),
      cmocka_unit_test(refused_buffers_leave_the_ranks_in_step),
      cmocka_unit_test(ranks_that_never_come),
      cmocka_unit_test(shardings_are_described),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
