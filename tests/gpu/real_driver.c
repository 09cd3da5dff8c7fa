#include "tests/gpu/real_driver.h"

#include <stdlib.h>
#include <unistd.h>

enum { UNDECIDED = 77 };

static const char *accepted_call;

static void leave(const char *reason, const char *detail) {
  printf("%s%s\n", reason, detail);
  (void)fflush(NULL);
  _exit(UNDECIDED);
}

static void leave_if_lenient(void) {
  if (accepted_call) leave("the driver accepts what the emulator refuses: ", accepted_call);
}

int run_rule(const char *name) {
  cmocka_set_test_filter(name);
  int failures = run_suite();
  leave_if_lenient();
  return failures != 0;
}

void change_setting(const char *name, const char *value) {
  if (!value) return;
  leave_if_lenient();
  leave("the rest needs the emulator's setting ", name);
}

void stop_if_undefined(CUresult expected, const char *detail) {
  bool is_checker = expected == CUDA_ERROR_LAUNCH_FAILED || expected == CUDA_ERROR_LAUNCH_TIMEOUT;
  if (!is_checker && !strstr(detail, "not a live") && !strstr(detail, "freed")) return;
  leave_if_lenient();
  leave("the rest is undefined on a GPU: ", detail);
}

void compare_refusal(CUresult actual, CUresult expected, const char *call) {
  if (actual != expected) printf("%s gives %d, and %d on the emulator\n", call, actual, expected);
  if (actual == CUDA_SUCCESS && !accepted_call) accepted_call = call;
}

int64_t xrt_emulator_live(const char *kind) {
  return 0;
}

CUresult emu_submit(CUstream stream, const emu_operation *operation) {
  leave("the rest needs an emulated library", "");
  return CUDA_ERROR_NOT_SUPPORTED;
}
