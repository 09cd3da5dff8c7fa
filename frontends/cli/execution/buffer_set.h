/* The device buffers of one request. An input that the program can update in place is donated. */
#pragma once

#include "frontends/cli/execution/session.h"

typedef struct {
  const session *owner;
  xrt_team_request *requests; /* For each of its ranks. */
} buffer_set;

/* Uploads a whole row-major array for each input, or zeros for NULL. The set and its buffers live in the
 * pool. */
bool buffer_set_create(const session *owner, const void *const *arrays, buffer_set **out_set);

bool buffer_set_enqueue(const buffer_set *set);
bool buffer_set_wait(const buffer_set *set);
/* Both of those. */
bool buffer_set_run(const buffer_set *set);

/* Downloads an output as a whole row-major array in the pool. Under mpirun, only the first process gets it.
 */
bool buffer_set_read(const buffer_set *set, size_t index, const void **out_array);
