/* A function made ready to run on this process's devices, and the options that `run` and `bench` share. */
#pragma once

#include "frontends/cli/execution/inputs.h"
#include "frontends/cli/execution/settings.h"
#include "frontends/cli/execution/sizes.h"

typedef struct {
  settings settings;
  input_options inputs;
  size_options sizes;
} session_options;

/* Its input is a zeroed session_options. */
extern const struct argp session_argp;

/* It and all that it holds live in the pool. */
typedef struct {
  const session_options *options;
  xrt_model *model;
  const xrt_model_function *function;
  /* The rest is set by session_start. */
  rank_list ranks;
  xrt_runner *runner;
  const xrt_model_variant *variant;
  int64_t sizes[XRT_MAX_SIZES]; /* The inputs', which may be below the variant's. */
  xrt_call call;                /* With inputs on the host, and no outputs yet. */
  xrt_context **contexts;       /* For each of this process's ranks. A failed request may end them. */
} session;

/* Reads the model, and opens no device. */
bool session_open(const session_options *options, session **out_session);
/* Reads the inputs, and loads the variant for them. With no --inputs they are zeros, if that is allowed. */
bool session_start(session *opened, bool allows_zeros);
/* Runs a call, and reports its failure. If its timeout passes and the device cannot be stopped, that ends the
 * command. */
xrt_status session_run(const session *opened, const xrt_call *call);

/* Says why, if the driver runs less in graphs than the program allows. */
void session_report_fallback(const session *opened);
