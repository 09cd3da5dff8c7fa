/* A stored case on the emulator's devices, with the buffers of each rank. */
#pragma once

#include "tests/support/must.h"

enum { MAX_RANKS = 4, MAX_ARRAYS = 32, PATIENT_MS = 60000 };

typedef struct {
  xrt_program *program;
  xrt_safetensors *inputs, *expected;
  uint32_t count;
  xrt_device *devices[MAX_RANKS];
  xrt_team_request requests[MAX_RANKS];
  xrt_buffer input_buffers[MAX_RANKS][MAX_ARRAYS], output_buffers[MAX_RANKS][MAX_ARRAYS];
} ranks;

/* Takes a name such as "0.10.2/all_reduce". */
void ranks_open(const char *name, ranks *out_ranks);
void ranks_close(ranks *opened);

/* For a linear program on f32, scaled inputs give results scaled alike. */
void ranks_upload(const ranks *opened, float scale);
void ranks_assert_results(const ranks *opened, uint32_t rank, float scale);

xrt_status rank_execute(const ranks *opened, uint32_t rank, xrt_context *context, xrt_error *error);
