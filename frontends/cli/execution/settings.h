/* The model, the devices and the limits: the options of every command that runs a model. */
#pragma once

#include "frontends/cli/devices/ranks.h"
#include "frontends/cli/execution/model.h"

typedef struct {
  model_options model;
  xrt_device_options device;
  rank_options ranks;
  xrt_executable_options executable;
  xrt_context_options context;
} settings;

/* Its input is a zeroed `settings`. */
extern const struct argp settings_argp;

/* Also claims the files that these options write. */
bool settings_open_model(const settings *options, xrt_model **out_model);

/* All that a runner is made from. */
typedef struct {
  rank_list ranks;
  int64_t timeout_ms; /* For a request; 0 for no limit. */
  xrt_executable_options executable;
  xrt_runner_options options;
} placed_runner;

/* Opens this process's devices for a program. The result lives in the pool. */
bool settings_place(const settings *options, const xrt_program *program, placed_runner **out_placed);
