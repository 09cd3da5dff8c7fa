/* The other processes that mpirun started. MPI is loaded only then, and carries only NCCL's id and the
 * results. Without mpirun there is one process, and these calls do nothing. */
#pragma once

#include <xrt.h>

typedef struct {
  size_t count, index;
  size_t index_on_machine;
} process_place;

/* Every later call ends the command if the others keep it waiting for longer than the timeout. */
bool launcher_join(int64_t timeout_ms, process_place *out_place);

/* Gives every process the bytes of process 0. */
bool launcher_share(void *bytes, size_t size);
/* Moves bytes from a process to process 0. Both call it. */
bool launcher_collect(size_t from, void *bytes, size_t size);
/* Leaves in process 0 the whole of an array that each process has written its parts of, with zeros elsewhere.
 */
bool launcher_merge(void *bytes, size_t size);

/* Only after success: when a process ends without it, mpirun stops the others. */
bool launcher_leave(void);
/* Whether this is the process that prints and writes results. */
bool launcher_is_first(void);
