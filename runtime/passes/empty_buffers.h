/* The buffers that a program allocates without giving them a value, as for jnp.empty. They have no thunk, so
 * only the HLO module, its schedule and its buffer assignment tell where they lie and when they begin. */
#pragma once

#include "runtime/ir/program.h"

typedef struct {
  xrt_slice slice;
  size_t step; /* In the schedule of its computation. */
} xrt_empty_buffer;

typedef struct {
  xrt_empty_buffer *buffers; /* By rising step. */
  size_t count;
  xrt_map steps; /* Of every instruction in the computation, by id. Empty if it has no such buffer. */
} xrt_empty_buffer_list;

typedef struct {
  xrt_empty_buffer_list *lists; /* By computation. */
  size_t count;                 /* Includes any that the file does not let the lists show. */
} xrt_empty_buffers;

xrt_status xrt_empty_buffers_find(const xrt_program *program, xrt_arena *arena,
                                  xrt_empty_buffers *out_buffers, xrt_error *error);

/* False if the instruction is not in the list's schedule. */
bool xrt_empty_buffers_step_of(const xrt_empty_buffer_list *list, const xrt_source_instruction *instruction,
                               size_t *out_step);
