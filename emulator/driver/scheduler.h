/* Runs ready tasks on threads of its own, as late as it can and in an order that a seed chooses. */
#ifndef XRT_EMULATOR_DRIVER_SCHEDULER_H
#define XRT_EMULATOR_DRIVER_SCHEDULER_H

#include "emulator/driver/task.h"

void scheduler_seed(uint64_t seed);

/* Takes a task whose prerequisites have finished. */
void scheduler_add(task *ready_task);
/* The host has submitted more, so work may stay deferred a little longer. */
void scheduler_note_submission(void);

/* Both accept NULL. After either has seen the task finish, the host's later work is ordered after it. */
void scheduler_wait(task *awaited);
bool scheduler_poll(task *awaited);

/* From a running task that waits for something else to happen: lets its device run other work meanwhile.
 * False if it should give up, after a fault or because nothing has advanced for too long. */
bool scheduler_keep_waiting(task *running);

#endif
