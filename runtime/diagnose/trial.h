/* Running a trial. */
#pragma once

#include <xrt/diagnose.h>

#include "runtime/diagnose/sample.h"

typedef struct {
  xrt_model *model;
  xrt_check_options options;
  xrt_runner_options runner;
  xrt_executable_options executable;
  xrt_context_options context;
} xrt_trial_setup;

/* The setup has the caller's options, with what a check needs changed. */
xrt_status xrt_trial_setup_read(xrt_model *model, const xrt_check_options *options,
                                xrt_trial_setup *out_setup, xrt_error *error);
/* `observe` is as in xrt_context_options. */
xrt_status xrt_trial_create_runner(const xrt_trial_setup *setup, xrt_mode mode, uint32_t observe,
                                   xrt_runner **out_runner, xrt_error *error);

/* A host array for each of the trial's results, or NULL. */
xrt_value *xrt_trial_new_results(const xrt_trial *trial, xrt_arena *arena);

/* Each run has a new state. */
xrt_status xrt_trial_run(const xrt_trial_setup *setup, xrt_runner *runner, const xrt_trial *trial,
                         const xrt_value *results, xrt_error *error);
/* Runs it on two sets of device buffers in turn, so that a graph must be updated, and gives the second's
 * results. The first set is overwritten in between, which shows a node that still points there. */
xrt_status xrt_trial_run_moved(const xrt_trial_setup *setup, xrt_runner *runner, const xrt_trial *trial,
                               const xrt_value *results, xrt_error *error);
