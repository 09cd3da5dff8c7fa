/* One GPU in each of two processes. The second is this program again, which reads NCCL's id from a pipe. */
#include <dlfcn.h>
#include <nccl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/multi/ranks.h"

typedef struct {
  xrt_unique_id id;
  xrt_mode mode;
  bool brings_communicator;
  bool is_killed; /* The second rank, between its first request and its second. */
} script;

#define NCCL(name) \
  ((__typeof__(name) *)dlsym(dlopen("libxrt_emulator_nccl.so", RTLD_NOW | RTLD_NOLOAD), #name))

static xrt_context *connect_rank(const ranks *opened, uint32_t rank, const script *given, ncclComm_t *own) {
  xrt_executable_options placed = {sizeof placed, given->mode, .partition = rank};
  xrt_executable *executable = NULL;
  MUST(xrt_executable_create, opened->devices[rank], opened->program, &placed, &executable);
  xrt_context_options options = {sizeof options, .unique_id = &given->id};
  if (given->brings_communicator) {
    void *driver = dlopen("libxrt_emulator.so", RTLD_NOW | RTLD_NOLOAD), *current = NULL;
    int (*get_context)(void *, void **) = dlsym(driver, "cuStreamGetCtx");
    int (*set_context)(void *) = dlsym(driver, "cuCtxSetCurrent");
    assert_int_equal(get_context(opened->requests[rank].stream, &current), 0);
    assert_int_equal(set_context(current), 0);
    ncclUniqueId id;
    memcpy(&id, &given->id, sizeof id);
    /* In another order than the program's. */
    assert_int_equal(NCCL(ncclCommInitRank)(own, 2, id, 1 - (int)rank), ncclSuccess);
    options = (xrt_context_options){sizeof options, .communicator = *own};
  }
  xrt_context *context = NULL;
  MUST(xrt_context_create, executable, &options, &context);
  xrt_executable_destroy(executable);
  return context;
}

static void play(const ranks *opened, uint32_t rank, const script *given) {
  ncclComm_t own = NULL;
  xrt_context *context = connect_rank(opened, rank, given, &own);
  MUST(rank_execute, opened, rank, context);
  MUST(xrt_wait, context, PATIENT_MS);
  ranks_assert_results(opened, rank, 1);
  if (given->is_killed && rank == 1) (void)raise(SIGKILL);
  if (given->is_killed) {
    xrt_error error;
    xrt_status status = rank_execute(opened, rank, context, &error);
    assert_int_equal(status == XRT_OK ? xrt_wait(context, 200, &error) : status, XRT_TIMEOUT);
  }
  xrt_context_destroy(context);
  if (own) assert_int_equal(NCCL(ncclCommDestroy)(own), ncclSuccess);
}

static pid_t start_second(const script *given) {
  int ends[2];
  assert_int_equal(pipe(ends), 0);
  assert_int_equal(write(ends[1], given, sizeof *given), sizeof *given);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
  pid_t second = 0;
  char *words[] = {"multi_processes", "second", NULL};
  assert_int_equal(posix_spawn(&second, "/proc/self/exe", &actions, NULL, words, environ), 0);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[0]);
  close(ends[1]);
  return second;
}

static void play_both(const ranks *opened, script given) {
  MUST(xrt_unique_id_create, opened->devices[0], &given.id);
  pid_t second = start_second(&given);
  play(opened, 0, &given);
  int result = 0;
  assert_int_equal(waitpid(second, &result, 0), second);
  assert_int_equal(result, given.is_killed ? SIGKILL : 0);
}

static void callers_communicator(void **state) {
  play_both(*state, (script){.brings_communicator = true});
}

static void killed_rank_is_replaced(void **state) {
  for (xrt_mode mode = XRT_MODE_GRAPH; mode <= XRT_MODE_STREAM; mode++) {
    play_both(*state, (script){.mode = mode, .is_killed = true});
    play_both(*state, (script){.mode = mode});
  }
}

int main(int count, char **words) {
  (void)words;
  ranks opened;
  ranks_open("nccl/ranks_2", &opened);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_prestate(callers_communicator, &opened),
      cmocka_unit_test_prestate(killed_rank_is_replaced, &opened),
  };
  int failures = 0;
  script given;
  if (count == 1) {
    failures = cmocka_run_group_tests(tests, NULL, NULL);
  } else if (read(STDIN_FILENO, &given, sizeof given) == sizeof given) {
    play(&opened, 1, &given);
  }
  ranks_close(&opened);
  return failures;
}
