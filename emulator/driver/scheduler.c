#include "emulator/driver/scheduler.h"

#include <signal.h>

#include "emulator/driver/races.h"

/* Work that nobody waits for starts when the host has submitted nothing for this long, or too much. */
#define DEFERRAL_SECONDS 0.01
#define MAX_DEFERRED_SUBMISSIONS 4096
#define RETRY_SECONDS 0.0005
/* The oldest ready task goes last, but is not starved. */
#define MAX_TIMES_PASSED_OVER 256

static pthread_cond_t work_available = PTHREAD_COND_INITIALIZER;
static pthread_cond_t task_finished = PTHREAD_COND_INITIALIZER;

static task **ready; /* roughly oldest first */
static size_t ready_count;
static size_t ready_on_device[MAX_DEVICES];
static bool device_is_busy[MAX_DEVICES];
static int busy_devices;
static int free_workers; /* threads that are not running a task */

static task **awaited_tasks; /* one for each host thread that waits */
static size_t awaited_count;
static bool draining; /* running until nothing is left */
static size_t deferred_submissions;
static double last_submission;
static double last_progress;
static uint64_t random_state;

void scheduler_seed(uint64_t seed) {
  random_state = seed;
}

static size_t random_below(size_t limit) {
  random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return (random_state >> 33) % limit;
}

static bool is_wanted(double now) {
  if (now - last_submission >= DEFERRAL_SECONDS) draining = true;
  for (size_t i = 0; i < awaited_count; i++) {
    if (!awaited_tasks[i]->finished) return true;
  }
  return draining;
}

static bool can_start(const task *candidate, double now) {
  return !device_is_busy[candidate->context->device] && candidate->retry_time <= now;
}

/* A device that has ready tasks and is not busy, or -1. */
static int find_idle_device(void) {
  for (int device = 0; ready_count && device < MAX_DEVICES; device++) {
    if (ready_on_device[device] && !device_is_busy[device]) return device;
  }
  return -1;
}

static task *take_next(double now) {
  if (find_idle_device() < 0 || !is_wanted(now)) return NULL;
  const bool oldest_first =
      ready_count == 1 || !settings.seed || ready[0]->times_passed_over > MAX_TIMES_PASSED_OVER;
  const size_t others = ready_count - 1;
  const size_t start = oldest_first ? 0 : random_below(others);
  for (size_t tried = 0; tried < ready_count; tried++) {
    const size_t index = oldest_first ? tried : tried < others ? 1 + (start + tried) % others : 0;
    task *next = ready[index];
    if (!can_start(next, now)) continue;
    ready[0]->times_passed_over++;
    ready_on_device[next->context->device]--;
    if (index > 0 && settings.seed) {
      ready[index] = ready[--ready_count];
    } else {
      memmove(&ready[index], &ready[index + 1], (--ready_count - index) * sizeof(task *));
    }
    return next;
  }
  return NULL;
}

static void *worker_main(void *unused);

static void start_worker(CUcontext context) {
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  pthread_t thread;
  if (pthread_create(&thread, NULL, worker_main, NULL) == 0) {
    pthread_detach(thread);
    free_workers++;
  } else {
    context_fault(context, emu_fail(CUDA_ERROR_OUT_OF_MEMORY, "the emulator cannot start a thread"));
  }
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

/* Makes sure that a thread looks at the ready tasks, if one of them has a device to run on. */
static void wake_worker(void) {
  const int device = find_idle_device();
  if (device < 0) return;
  if (!free_workers) start_worker(context_of_device(device));
  pthread_cond_signal(&work_available);
}

static void set_occupancy(task *running, bool occupies) {
  if (running->occupies_device == occupies) return;
  running->occupies_device = device_is_busy[running->context->device] = occupies;
  busy_devices += occupies ? 1 : -1;
}

static bool has_stalled(void) {
  return !busy_devices && monotonic_seconds() - last_progress > (double)settings.timeout_seconds;
}

bool scheduler_keep_waiting(task *running) {
  LOCK();
  if (!running->polled) last_progress = monotonic_seconds();
  running->polled = true;
  set_occupancy(running, false);
  wake_worker();
  return !running->context->fault && !has_stalled();
}

static CUresult run_unlocked(task *running) {
  /* A host function may block, and holds up only its own stream. */
  set_occupancy(running, running->work->type->node_type != CU_GRAPH_NODE_TYPE_HOST &&
                             !running->work->leaves_device_free);
  free_workers--;
  wake_worker();
  const int depth = suspend_lock();
  const CUresult status = running->work->type->run(running->work, running);
  resume_lock(depth);
  free_workers++;
  set_occupancy(running, false);
  return status;
}

static CUresult begin_work(task *running) {
  const work *item = running->work;
  for (size_t i = 0; i < item->range_count; i++) TRY(task_touch(running, &item->ranges[i]));
  if (item->synchronizes) races_signal(running);
  if (item->type->node_type == CU_GRAPH_NODE_TYPE_HOST) races_show_host(running);
  return CUDA_SUCCESS;
}

/* Returns false if the work is waiting for something and must be tried again. */
static bool attempt_work(task *running) {
  CUcontext context = running->context;
  if (!context->fault && !running->polled) task_check(running, begin_work(running));
  if (!context->fault) {
    const CUresult status = run_unlocked(running);
    if (status != CUDA_ERROR_NOT_READY) {
      task_check(running, status);
      if (running->work->synchronizes) races_observe_signals(running);
      return true;
    }
    if (!running->polled) last_progress = monotonic_seconds();
    running->polled = true;
    if (!has_stalled()) return false;
    task_check(running, emu_fail(CUDA_ERROR_LAUNCH_TIMEOUT, "deadlock: %s on device %d: %s",
                                 running->work->name, context->device, emu_error_detail()));
  }
  if (running->polled) {
    running->execution.cancelled = true;
    run_unlocked(running);
  }
  return true;
}

static void execute(task *next) {
  if (next->steer) {
    task_check(next, next->steer(next));
    next->rounds++;
    if (next->unmet) return;
  } else if (next->work && !attempt_work(next)) {
    next->retry_time = monotonic_seconds() + RETRY_SECONDS;
    scheduler_add(next);
    return;
  }
  task_release_memory(next);
  last_progress = monotonic_seconds();
  for (size_t i = 0; i < awaited_count; i++) {
    if (awaited_tasks[i] == next) pthread_cond_broadcast(&task_finished);
  }
  task_finish(next);
}

static _Thread_local bool is_worker;

static void *worker_main(void *unused) {
  is_worker = true;
  LOCK();
  for (;;) {
    const double now = monotonic_seconds();
    task *next = take_next(now);
    if (next) {
      execute(next);
      continue;
    }
    const double pause = find_idle_device() < 0 ? 0 : is_wanted(now) ? RETRY_SECONDS : DEFERRAL_SECONDS;
    if (!ready_count && !busy_devices) draining = false;
    wait_unlocked(&work_available, pause);
  }
  return NULL;
}

void scheduler_add(task *ready_task) {
  if (!APPEND(ready, ready_count, ready_task)) {
    task_check(ready_task, fail_host_memory());
    execute(ready_task); /* after a fault, that only retires it */
    return;
  }
  ready_on_device[ready_task->context->device]++;
  if (!is_worker) wake_worker();
}

static void drain(void) {
  draining = true;
  wake_worker();
}

void scheduler_note_submission(void) {
  last_progress = last_submission = monotonic_seconds();
  if (++deferred_submissions % MAX_DEFERRED_SUBMISSIONS == 0) drain();
}

void scheduler_wait(task *awaited) {
  if (!awaited) return;
  task_retain(awaited);
  const bool listed = !awaited->finished && APPEND(awaited_tasks, awaited_count, awaited);
  wake_worker();
  while (!awaited->finished) wait_unlocked(&task_finished, listed ? 0 : DEFERRAL_SECONDS);
  for (size_t i = 0; listed && i < awaited_count; i++) {
    if (awaited_tasks[i] != awaited) continue;
    awaited_tasks[i] = awaited_tasks[--awaited_count];
    break;
  }
  races_show_host(awaited);
  task_release(awaited);
}

bool scheduler_poll(task *awaited) {
  if (awaited && !awaited->finished) {
    drain();
    return false;
  }
  if (awaited) races_show_host(awaited);
  return true;
}
