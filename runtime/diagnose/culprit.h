/* Finds the first thunk in which the two modes differ. */
#pragma once

#include "runtime/diagnose/report.h"
#include "runtime/diagnose/trial.h"

/* Runs the trial again in each mode, thunk by thunk, into `results`, and reports what that shows. */
xrt_status xrt_report_culprit(const xrt_trial_setup *setup, const xrt_trial *trial, const xrt_value *results,
                              const xrt_report *report, xrt_error *error);
