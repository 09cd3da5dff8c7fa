#include "emulator/driver/task.h"

#include "emulator/driver/races.h"
#include "emulator/driver/scheduler.h"

CUresult task_create(CUcontext context, int stream, work *item, task **out_task) {
  task *self = *out_task = malloc(sizeof *self);
  if (!self) return fail_host_memory();
  /* One reference is the caller's, and one lasts until the task has finished. */
  *self = (task){.references = 2,
                 .context = context,
                 .stream = stream,
                 .node = -1,
                 .unmet = 1,
                 .work = work_retain(item),
                 .execution.device = context->device};
  return CUDA_SUCCESS;
}

task *task_retain(task *self) {
  if (self) self->references++;
  return self;
}

void task_release(task *self) {
  if (!self || --self->references > 0) return;
  clock_free(&self->clock);
  clock_free(&self->early_clock);
  clock_free(&self->invariant_clock);
  clock_free(&self->trigger_clock);
  free(self);
}

void task_assign(task **holder, task *value) {
  task_retain(value);
  task_release(*holder);
  *holder = value;
}

void task_check(const task *self, CUresult status) {
  if (status != CUDA_SUCCESS) context_fault(self->context, status);
}

void task_depend(task *self, task *prerequisite, bool programmatic) {
  if (!prerequisite) return;
  if (prerequisite->finished) {
    races_inherit(self, prerequisite, programmatic);
  } else if (APPEND(prerequisite->dependents, prerequisite->dependent_count,
                    ((task_edge){self, programmatic}))) {
    self->unmet++;
  } else {
    task_check(self, fail_host_memory());
  }
}

void task_submit(task *self) {
  if (--self->unmet > 0) return;
  if (self->work || self->steer || self->dependent_count || self->launch) {
    scheduler_add(self);
  } else {
    task_finish(self);
  }
}

void task_finish(task *self) {
  self->finished = true;
  self->finish_time = monotonic_seconds();
  races_end_action(self);
  for (size_t i = 0; i < self->dependent_count; i++) {
    const task_edge edge = self->dependents[i];
    races_inherit(edge.target, self, edge.programmatic);
    if (--edge.target->unmet == 0) scheduler_add(edge.target);
  }
  free(self->dependents);
  work_release(self->work);
  self->work = NULL;
  task_release(self);
}

CUresult task_hold_memory(task *self, allocation *memory) {
  if (self->held_count && self->held[self->held_count - 1] == memory) return CUDA_SUCCESS;
  if (!APPEND(self->held, self->held_count, memory)) return fail_host_memory();
  memory->references++;
  return CUDA_SUCCESS;
}

void task_release_memory(task *self) {
  while (self->held_count) allocation_release(self->held[--self->held_count]);
  free(self->held);
  self->held = NULL;
}

CUresult task_touch(task *self, const emu_range *range) {
  if (!range->bytes) return CUDA_SUCCESS;
  if (allocation_check_range(range, self->work->reaches_peers ? NULL : self->context) != CUDA_SUCCESS) {
    return emu_fail(CUDA_ERROR_ILLEGAL_ADDRESS, "%s: %s", self->work->name, emu_error_detail());
  }
  const uint64_t begin = (uintptr_t)range->address;
  TRY(task_hold_memory(self, allocation_find(begin)));
  const ptx_access access = {begin, begin + range->bytes,
                             range->written ? PTX_ACCESS_WRITE : PTX_ACCESS_READ};
  return races_record(self, &access);
}
