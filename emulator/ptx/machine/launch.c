/* Spreads a grid over host threads. Clusters start in order, so a block may wait for an earlier one. */
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "emulator/ptx/machine/memory.h"
#include "emulator/ptx/syntax/module.h"

enum {
  MAX_WORKERS = 256,
  MAX_BATCH = 64,         /* clusters that a worker takes at once */
  SPIN_ROUNDS = 64,       /* of polling, before a worker starts to sleep */
  DEADLOCK_ROUNDS = 4096, /* of polling memory that only this cluster could change */
};

#define WORTH_A_THREAD_SECONDS 300e-6
#define DEFAULT_PATIENCE_SECONDS 10.0
#define CROWDED_SECONDS                                                               \
  0.02 /* of polling, after which a block that has not started may be what is awaited \
        */

typedef struct grid_run grid_run;

typedef struct {
  ptx_worker worker;
  grid_run *run;
  pthread_t thread;
} grid_worker;

struct grid_run {
  const ptx_kernel *kernel;
  const ptx_launch *launch;
  uint64_t cluster_count;
  _Atomic uint64_t next_cluster;
  _Atomic ptx_status status;
  ptx_error *error;
  pthread_mutex_t lock; /* for adding workers */
  _Atomic uint32_t worker_count;
  grid_worker *workers[MAX_WORKERS];
};

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static grid_worker *new_worker(grid_run *run) {
  grid_worker *self = calloc(1, sizeof *self);
  if (!self) return NULL;
  self->run = run;
  self->worker.pool.escape = &self->worker.escape;
  self->worker.kernel = run->kernel;
  self->worker.program = run->kernel->program;
  self->worker.launch = run->launch;
  return self;
}

static void *work(void *argument);

/* If the host has no thread to spare, the others do the work. */
static void add_worker(grid_run *run) {
  pthread_mutex_lock(&run->lock);
  grid_worker *added = run->worker_count < MAX_WORKERS ? new_worker(run) : NULL;
  if (added && pthread_create(&added->thread, NULL, work, added) == 0) {
    run->workers[run->worker_count] = added;
    run->worker_count++;
  } else {
    free(added);
  }
  pthread_mutex_unlock(&run->lock);
}

static void recruit(grid_run *run, uint64_t clusters_left) {
  cpu_set_t cores;
  uint64_t wanted = run->launch->max_threads;
  if (!wanted) wanted = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (uint64_t)CPU_COUNT(&cores) : 1;
  for (uint64_t count = run->worker_count; count < wanted && count < clusters_left; count++) add_worker(run);
}

static void wait_for_others(grid_worker *self, double seconds) {
  const ptx_host *host = &self->run->launch->host;
  if (host->keep_waiting ? !host->keep_waiting(host->user, seconds) : seconds > DEFAULT_PATIENCE_SECONDS) {
    ptx_report_stall(&self->worker, "gave up on a thread that polls memory which nothing changes");
  }
  nanosleep(&(struct timespec){.tv_nsec = seconds < CROWDED_SECONDS ? 20000 : 1000000}, NULL);
}

static void run_cluster(grid_worker *self, uint64_t index) {
  grid_run *run = self->run;
  ptx_worker *worker = &self->worker;
  ptx_start_cluster(worker, index);
  uint64_t idle_rounds = 0;
  double idle_since = 0;
  bool has_made_room = false;
  for (ptx_cluster_state state;
       run->status == PTX_OK && (state = ptx_step_cluster(worker)) != CLUSTER_DONE;) {
    idle_rounds = state == CLUSTER_POLLING ? idle_rounds + 1 : 0;
    if (idle_rounds == SPIN_ROUNDS) idle_since = now();
    if (idle_rounds < SPIN_ROUNDS) continue;
    if (!worker->polls_global_memory) {
      if (idle_rounds < DEADLOCK_ROUNDS) continue;
      ptx_report_stall(worker, "deadlock: a thread polls a barrier or shared memory which nothing changes");
    }
    const double seconds = now() - idle_since;
    if (seconds > CROWDED_SECONDS && !has_made_room && run->next_cluster < run->cluster_count) {
      add_worker(run);
      has_made_room = true;
    }
    wait_for_others(self, seconds);
  }
}

/* Neighbouring blocks touch neighbouring memory, so they go to one worker unless they may wait for each
 * other. */
static uint64_t batch_size(const grid_run *run) {
  const uint64_t share = run->cluster_count / MAX_BATCH;
  return run->kernel->program->polls || !share ? 1 : share < MAX_BATCH ? share : MAX_BATCH;
}

static void run_clusters(void *argument) {
  grid_worker *self = argument;
  grid_run *run = self->run;
  ptx_worker_prepare(&self->worker);
  const uint64_t batch = batch_size(run), count = run->cluster_count;
  bool may_recruit = self == run->workers[0] && count > 2;
  const double start = may_recruit ? now() : 0;
  for (uint64_t first;
       run->status == PTX_OK && (first = atomic_fetch_add(&run->next_cluster, batch)) < count;) {
    const uint64_t end = first + batch < count ? first + batch : count;
    for (uint64_t index = first; index < end; index++) run_cluster(self, index);
    if (may_recruit && (now() - start) / (double)end * (double)(count - end) > WORTH_A_THREAD_SECONDS) {
      recruit(run, count - end);
      may_recruit = false;
    }
  }
}

static void *work(void *argument) {
  grid_worker *self = argument;
  const ptx_status status = ptx_try(&self->worker.escape, run_clusters, self, NULL);
  ptx_status expected = PTX_OK;
  if (status != PTX_OK && atomic_compare_exchange_strong(&self->run->status, &expected, status) &&
      self->run->error) {
    *self->run->error = self->worker.escape.error;
  }
  return NULL;
}

static void report_accesses(void *argument) {
  grid_run *run = argument;
  ptx_worker *first = &run->workers[0]->worker;
  for (uint32_t i = 1; i < run->worker_count; i++) {
    const ptx_worker *other = &run->workers[i]->worker;
    for (size_t j = 0; j < other->accesses.count; j++)
      *PTX_PUSH(&first->pool, first->accesses) = other->accesses.items[j];
  }
  const size_t count = ptx_merge_accesses(first->accesses.items, first->accesses.count);
  run->launch->host.report_accesses(run->launch->host.user, first->accesses.items, count);
}

ptx_status ptx_kernel_launch(ptx_kernel *kernel, const ptx_launch *launch, ptx_error *error) {
  ptx_status status = ptx_kernel_prepare(kernel, NULL, error);
  if (status != PTX_OK) return status;
  grid_run run = {.kernel = kernel,
                  .launch = launch,
                  .cluster_count = 1,
                  .error = error,
                  .lock = PTHREAD_MUTEX_INITIALIZER,
                  .worker_count = 1};
  for (int axis = 0; axis < 3; axis++) {
    run.cluster_count *= launch->grid[axis] / (launch->cluster[axis] ? launch->cluster[axis] : 1);
  }
  run.workers[0] = new_worker(&run);
  if (!run.workers[0]) return ptx_out_of_memory(error);
  work(run.workers[0]);
  for (uint32_t i = 1; i < run.worker_count; i++) pthread_join(run.workers[i]->thread, NULL);
  status = run.status;
  if (status == PTX_OK && launch->host.report_accesses) {
    status = ptx_try(&run.workers[0]->worker.escape, report_accesses, &run, error);
  }
  for (uint32_t i = 0; i < run.worker_count; i++) {
    ptx_pool_release(&run.workers[i]->worker.pool);
    free(run.workers[i]);
  }
  pthread_mutex_destroy(&run.lock);
  return status;
}
