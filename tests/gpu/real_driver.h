/* Included ahead of each test of tests/driver, so that it can run on a real driver. That has no settings,
 * gives no reasons, and may accept what the emulator refuses. */
#pragma once

#include "tests/driver/support.h"

#define main run_suite
int run_suite(void);

/* Runs one test. Gives 0 if the driver agrees with the emulator, 77 if that cannot be told or the driver is
 * more lenient, and 1 if it refuses or computes otherwise. */
__attribute__((visibility("default"))) int run_rule(const char *name);

void change_setting(const char *name, const char *value);
/* Ends the test ahead of a call whose outcome on a GPU is undefined. */
void stop_if_undefined(CUresult expected, const char *detail);
void compare_refusal(CUresult actual, CUresult expected, const char *call);

#undef SET
#define SET(name, value) change_setting(name, value)
#undef FAILS
#define FAILS(call, error, detail) \
  (stop_if_undefined(CUDA_ERROR_##error, detail), compare_refusal(call, CUDA_ERROR_##error, #call))
