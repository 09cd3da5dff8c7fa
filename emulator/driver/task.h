/* A task is one execution of something: a vertex in the graph of all that has been submitted and not done.
 * Streams, events and graph launches only add tasks and edges; the scheduler picks among those that are
 * ready. */
#ifndef XRT_EMULATOR_DRIVER_TASK_H
#define XRT_EMULATOR_DRIVER_TASK_H

#include "emulator/driver/clock.h"
#include "emulator/driver/work.h"

typedef struct graph_launch graph_launch;
typedef struct race_actor race_actor;

typedef struct {
  task *target;
  bool programmatic;
} task_edge;

struct task {
  int references;
  CUcontext context;
  int stream;   /* for messages */
  int node;     /* its index in a graph, or -1 */
  size_t unmet; /* unfinished prerequisites, and one more until it is submitted */
  bool finished;
  double finish_time;
  task_edge *dependents;
  size_t dependent_count;

  work *work; /* NULL for a task that only joins others, or steers a graph */
  /* Steers a graph, under the lock. If that gives the task new prerequisites, it is called again after them.
   */
  CUresult (*steer)(task *self);
  const struct plan_step *step;
  unsigned rounds;      /* calls to `steer` so far */
  graph_launch *launch; /* that it is part of */

  vector_clock clock;           /* what happened before it */
  vector_clock early_clock;     /* the same, for what a kernel does before griddepcontrol.wait */
  vector_clock invariant_clock; /* the same, for its ld.global.nc */
  vector_clock trigger_clock;   /* what had happened when it let its dependents start, if it did */
  bool has_triggered;
  race_actor *actor;

  emu_execution execution;
  allocation **held; /* memory that must outlast the run */
  size_t held_count;
  bool occupies_device;
  bool polled;       /* it has had to wait for something that is not a prerequisite */
  double retry_time; /* when to try it again */
  unsigned times_passed_over;
};

/* The task takes its own reference to `item`. It must be submitted, whatever happens. */
CUresult task_create(CUcontext context, int stream, work *item, task **out_task);
/* A NULL prerequisite is ignored. */
void task_depend(task *self, task *prerequisite, bool programmatic);
/* Lets it run once its prerequisites have. The caller keeps its reference. */
void task_submit(task *self);
void task_finish(task *self);

/* These accept NULL. */
task *task_retain(task *self);
void task_release(task *self);
void task_assign(task **holder, task *value);

CUresult task_hold_memory(task *self, allocation *memory);
void task_release_memory(task *self);

/* Checks a range that the task is about to use, keeps its memory alive, and looks for races. */
CUresult task_touch(task *self, const emu_range *range);

/* Makes a failure of bookkeeping, which has no caller to go to, the context's sticky error. */
void task_check(const task *self, CUresult status);

#endif
