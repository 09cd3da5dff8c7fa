/* NCCL between threads and processes, and with peers that fail. This program is also its own peer process. */
#include <nccl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/libraries/support.h"

enum { COUNT = 5 };

typedef struct {
  ncclUniqueId id;
  int rank;
  void *data;
  ncclComm_t comm;
} participant;

static participant prepare(ncclUniqueId id, int rank, int device) {
  use_device(device);
  return (participant){id, rank,
                       upload(ELEMENT_F32, scaled((double[]){1, 2, 3, 4, 5}, COUNT, rank + 1), COUNT)};
}

static void add_up(const participant *self) {
  OK(ncclAllReduce(self->data, self->data, COUNT, ncclFloat, ncclSum, self->comm,
                   streams[emu_current_device()]));
}

static void *run_thread(void *argument) {
  participant *self = argument;
  use_device(self->rank);
  OK(ncclCommInitRank(&self->comm, DEVICE_COUNT, self->id, self->rank));
  add_up(self);
  OK(ncclCommFinalize(self->comm));
  OK(ncclCommDestroy(self->comm));
  return NULL;
}

static ncclUniqueId new_id(void) {
  ncclUniqueId id;
  OK(ncclGetUniqueId(&id));
  return id;
}

static void threads_exchange_data(void **state) {
  ncclUniqueId id = new_id();
  participant ranks[DEVICE_COUNT];
  pthread_t threads[DEVICE_COUNT];
  for (int rank = 0; rank < DEVICE_COUNT; rank++) ranks[rank] = prepare(id, rank, rank);
  for (int rank = 0; rank < DEVICE_COUNT; rank++)
    assert_int_equal(pthread_create(&threads[rank], NULL, run_thread, &ranks[rank]), 0);
  for (int rank = 0; rank < DEVICE_COUNT; rank++) pthread_join(threads[rank], NULL);
  EXPECT(ELEMENT_F32, ranks[DEVICE_COUNT - 1].data, ((double[]){10, 20, 30, 40, 50}), COUNT, 0);
}

/* Reads an id, takes part in one sum as rank 1, and is then killed. */
static void be_peer(void) {
  ncclUniqueId id;
  assert_int_equal(read(STDIN_FILENO, &id, sizeof id), sizeof id);
  begin_test(NULL);
  participant self = prepare(id, 1, 0);
  OK(ncclCommInitRank(&self.comm, 2, id, 1));
  add_up(&self);
  EXPECT(ELEMENT_F32, self.data, ((double[]){3, 6, 9, 12, 15}), COUNT, 0);
  raise(SIGKILL);
}

static participant outlive_a_peer(void) {
  participant self = prepare(new_id(), 0, 0);
  int ends[2], status;
  pid_t peer;
  posix_spawn_file_actions_t actions;
  assert_int_equal(pipe(ends), 0);
  assert_int_equal(write(ends[1], &self.id, sizeof self.id), sizeof self.id);
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
  assert_int_equal(
      posix_spawn(&peer, "/proc/self/exe", &actions, NULL, (char *[]){"peer", "peer", NULL}, environ), 0);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[0]);
  close(ends[1]);
  OK(ncclCommInitRank(&self.comm, 2, self.id, 0));
  add_up(&self);
  EXPECT(ELEMENT_F32, self.data, ((double[]){3, 6, 9, 12, 15}), COUNT, 0);
  assert_int_equal(waitpid(peer, &status, 0), peer);
  assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
  return self;
}

static void a_dead_peer_hangs_until_the_abort(void **state) {
  participant self = outlive_a_peer();
  add_up(&self);
  usleep(50000);
  assert_int_equal(cuStreamQuery(streams[0]), CUDA_ERROR_NOT_READY);
  OK(ncclCommAbort(self.comm));
  OK(cuStreamSynchronize(streams[0]));
}

static void a_missing_peer_times_out(void **state) {
  ncclUniqueId id = new_id();
  ncclComm_t comm;
  assert_true(xrt_emulator_set("TIMEOUT", "1"));
  REFUSED(ncclCommInitRank(&comm, 2, id, 0), ncclSystemError, "rank 1 of 2 has not joined");
  assert_null(comm);
  REFUSED(ncclCommInitRank(&comm, 2, id, 1), ncclSystemError, "given up");
  assert_true(xrt_emulator_set("TIMEOUT", NULL));
}

static void a_deadlock_names_the_call(void **state) {
  participant self = outlive_a_peer();
  assert_true(xrt_emulator_set("TIMEOUT", "1"));
  OK(ncclSend(self.data, COUNT, ncclFloat, 1, self.comm, streams[0]));
  assert_int_not_equal(cuStreamSynchronize(streams[0]), CUDA_SUCCESS);
  assert_non_null(strstr(emu_error_detail(), "ncclSend on rank 0 of 2 waits for rank 1"));
  OK(ncclCommAbort(self.comm));
  assert_true(xrt_emulator_set("TIMEOUT", NULL));
}

int main(int argc, char **argv) {
  if (argc > 1) be_peer();
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup_teardown(threads_exchange_data, begin_test, end_test),
      cmocka_unit_test_setup_teardown(a_dead_peer_hangs_until_the_abort, begin_test, end_test),
      cmocka_unit_test_setup_teardown(a_missing_peer_times_out, begin_test, end_test),
      cmocka_unit_test_setup_teardown(a_deadlock_names_the_call, begin_test, end_test)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
