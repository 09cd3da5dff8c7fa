/* The race checker. It remembers who last wrote and read each byte, and carries along every edge a clock of
 * what has happened before. So it finds a missing edge in whichever order the two tasks happen to run. */
#ifndef XRT_EMULATOR_DRIVER_RACES_H
#define XRT_EMULATOR_DRIVER_RACES_H

#include "emulator/driver/task.h"
#include "emulator/ptx/ptx.h"

/* Fails with CUDA_ERROR_LAUNCH_FAILED, naming both tasks, if the access races with an earlier one. */
CUresult races_record(task *accessor, const ptx_access *access);
/* What the task records from now on is a later action than what it has recorded. */
void races_end_action(task *accessor);
void races_forget(uint64_t begin, size_t size);

void races_inherit(task *later, const task *earlier, bool programmatic);
/* The kernel lets its dependents start before it makes the accesses that it is about to record. */
void races_trigger(task *kernel);

/* All host threads count as one: what any of them has seen finish comes before whatever is submitted next. */
void races_show_host(const task *seen);
void races_follow_host(task *submitted);

/* Flags in memory and collectives order tasks without edges. Every signal counts as reaching every observer.
 */
void races_signal(const task *sender);
void races_observe_signals(task *observer);

#endif
