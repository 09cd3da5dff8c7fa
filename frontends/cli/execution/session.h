/* A program made ready to run on this process's devices, and the options that `run` and `bench` share. */
#pragma once

#include "frontends/cli/devices/device.h"
#include "frontends/cli/devices/ranks.h"
#include "frontends/cli/execution/inputs.h"
#include "frontends/cli/execution/model.h"

typedef struct {
  model_options model;
  input_options inputs;
  xrt_device_options device;
  rank_options ranks;
  xrt_executable_options executable;
  xrt_context_options context;
} session_options;

/* Its input is a zeroed session_options. */
extern const struct argp session_argp;

typedef struct {
  xrt_program *program;
  rank_list ranks;
  xrt_stream *streams;        /* For each of those. */
  xrt_executable *executable; /* Of a program for one device; any other has a team. */
  xrt_team *team;
  int64_t timeout_ms; /* For a request. */
  /* The first rank's. */
  xrt_device *device;
  xrt_context *context;
  xrt_stream stream;
} session;

/* The session lives in the pool. */
bool session_open(const session_options *options, xrt_program *program, session **out_session);

/* Says why, if the driver runs less in graphs than the program allows. */
void session_report_fallback(const session *opened);

/* Refuses a file to be written that cannot be, or that the command reads. */
bool session_check_output(const session_options *options, const char *path);
