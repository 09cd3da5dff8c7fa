/* The life of a model in a server, as stages that can each be tried again and undone. */
#pragma once

#include <xrt.h>

enum { MAX_RANKS = 8, MAX_TENSORS = 128, BUFFER_SETS = 2 };

typedef struct {
  xrt_stream stream;
  xrt_buffer buffers[BUFFER_SETS][MAX_TENSORS]; /* The inputs, and then the outputs. */
} rank_memory;

typedef struct {
  const char *path;
  const xrt_safetensors *inputs; /* Without them, small numbers. */
  const char *tuning_cache;
  xrt_mode mode;
  int64_t timeout_ms;
  uint32_t observe;

  xrt_model *model;
  xrt_program *program;
  const xrt_program_info *info;
  uint32_t rank_count;
  xrt_device *devices[MAX_RANKS];
  rank_memory memory[MAX_RANKS];
  xrt_executable *executable;
  xrt_context *context;
  xrt_team *team; /* In place of those two, for several ranks. */
} life;

typedef struct {
  const char *name;
  xrt_status (*run)(life *, xrt_error *);
  void (*undo)(life *);
} stage;

enum { STAGE_MODEL, STAGE_DEVICES, STAGE_BUFFERS, STAGE_EXECUTABLE, STAGE_CONTEXT, STAGE_COUNT };
extern const stage stages[STAGE_COUNT];

/* Executes on one set of buffers, and waits. */
xrt_status life_request(life *l, size_t set, xrt_error *error);
/* Does what the headers ask of a caller whose request has failed. */
xrt_status life_recover(life *l, xrt_error *error);
/* Hashes the outputs, and then spoils them. */
xrt_status life_take_outputs(life *l, size_t set, uint64_t *out_hash, xrt_error *error);
