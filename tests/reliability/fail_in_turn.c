/* Fails each host allocation, and each CUDA or library call, of a model's life in turn.
 *
 * usage: fail_in_turn MODEL graph|stream|observed [INPUTS.safetensors|- [TUNING_CACHE]]
 *
 * Prints how many failures were tried, and exits with 2 if the model does not run even without one. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xrt.h>

#include "emulator/driver/control.h"
#include "runtime/base/error.h"
#include "tests/reliability/heap.h"
#include "tests/reliability/life.h"

enum { TIMEOUT_MS = 20000, EXIT_UNRUNNABLE = 2 };

typedef struct {
  const char *name;
  uint64_t (*arm)(uint64_t nth);
  unsigned statuses; /* That it may cause, as a mask. */
  uint64_t count;
} fault;

/* A first build, an update in place, and a second build for buffers that have come back. */
static const size_t request_sets[] = {0, 1, 0};

static life subject = {.timeout_ms = TIMEOUT_MS};
static bool computes;
static uint64_t expected_hash;
static xrt_error error;
static char trial[sizeof error.message + 100];

static void require(bool holds, const char *promise) {
  if (holds) return;
  printf("%s: expected %s; last error %s: %s\n", trial, promise, xrt_status_name(error.status),
         error.message);
  (void)fflush(stdout);
  _exit(EXIT_FAILURE);
}

/* cuDNN has no one status for a plan from another GPU or version, so any refusal counts as that. And a team's
 * first report of a failed call can come from what followed it. */
static bool is_consequence(const fault *kind) {
  return kind->arm == xrt_emulator_fail_call && (strstr(error.message, "refuses the stored plan") ||
                                                 strstr(error.message, "communicators are aborted") ||
                                                 strstr(error.message, "has failed, or given up"));
}

static void check_outcome(const fault *kind, xrt_status status, bool has_failed) {
  CUcontext current = NULL;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  require(cuCtxGetCurrent(&current) == CUDA_SUCCESS && !current, "no current CUDA context");
  require(cuThreadExchangeStreamCaptureMode(&mode) == CUDA_SUCCESS && mode == CU_STREAM_CAPTURE_MODE_GLOBAL,
          "the thread's capture mode as it was");
  require(error.status == status && !error.message[0] == !status, "an error that agrees with the status");
  require(status == XRT_OK || (has_failed && (kind->statuses >> status & 1 || is_consequence(kind))),
          "a status that names the failure");
  size_t length = strlen(trial);
  if (status != XRT_OK) (void)snprintf(trial + length, sizeof trial - length, " (%s)", error.message);
}

static void run_stages(size_t from, size_t to) {
  for (size_t i = from; i < to; i++) require(stages[i].run(&subject, &error) == XRT_OK, stages[i].name);
}

static void undo_stages(size_t from, size_t to) {
  while (to > from) stages[--to].undo(&subject);
}

static void check_outputs(size_t set) {
  if (!computes) return;
  uint64_t hash;
  require(life_take_outputs(&subject, set, &hash, &error) == XRT_OK, "to read the outputs");
  require(hash == expected_hash, "the outputs of a run with no failure");
}

static void check_request(size_t set) {
  require(life_request(&subject, set, &error) == XRT_OK, "the next request to work");
  check_outputs(set);
}

static void begin_trial(const fault *kind, const char *place, uint64_t nth) {
  (void)snprintf(trial, sizeof trial, "%s: %s %llu", place, kind->name, (unsigned long long)nth);
  error = (xrt_error){0};
}

/* The call after a failure is the next trial's. Whatever succeeds is taken on to a request. */
static bool try_stage(const fault *kind, size_t index, uint64_t nth) {
  begin_trial(kind, stages[index].name, nth);
  int64_t handles = xrt_emulator_live(NULL);
  kind->arm(nth);
  xrt_status status = stages[index].run(&subject, &error);
  bool has_failed = kind->arm(0) == 0;
  check_outcome(kind, status, has_failed);
  if (status == XRT_OK) {
    run_stages(index + 1, STAGE_COUNT);
    check_request(0);
  }
  undo_stages(index, status == XRT_OK ? STAGE_COUNT : index + 1);
  require(xrt_emulator_live(NULL) == handles, "no device memory or handle to be left");
  return has_failed;
}

static bool try_requests(const fault *kind, uint64_t nth) {
  begin_trial(kind, "requests", nth);
  int64_t handles = xrt_emulator_live(NULL);
  run_stages(STAGE_CONTEXT, STAGE_COUNT);
  uint64_t left = nth;
  for (size_t i = 0; i < sizeof request_sets / sizeof *request_sets; i++) {
    error = (xrt_error){0};
    kind->arm(left);
    xrt_status status = life_request(&subject, request_sets[i], &error);
    left = kind->arm(0);
    check_outcome(kind, status, left == 0);
    if (status == XRT_OK) {
      check_outputs(request_sets[i]);
    } else {
      require(life_recover(&subject, &error) == XRT_OK, "to recover");
      check_request(request_sets[i]);
    }
  }
  undo_stages(STAGE_CONTEXT, STAGE_COUNT);
  require(xrt_emulator_live(NULL) == handles, "no device memory or handle to be left");
  return left == 0;
}

static bool try_destroying(const fault *kind, uint64_t nth) {
  begin_trial(kind, "destroying", nth);
  run_stages(0, STAGE_COUNT);
  check_request(0);
  kind->arm(nth);
  undo_stages(0, STAGE_COUNT);
  bool has_failed = kind->arm(0) == 0;
  check_outcome(kind, XRT_OK, has_failed);
  require(xrt_emulator_live(NULL) == 0, "no device memory or handle to be left");
  return has_failed;
}

/* NCCL has no call that frees an id which no rank has joined. Its communicators count among the handles. */
static int open_files(void) {
  enum { MOST_DESCRIPTORS = 256 };
  int count = 0;
  for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; descriptor++) {
    char path[32], target[64] = "";
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    count += readlink(path, target, sizeof target - 1) > 0 && !strstr(target, "xrt-emulator-nccl");
  }
  return count;
}

static void sweep(fault *kind) {
  size_t blocks = heap_live();
  int files = open_files();
  for (size_t index = 0; index <= STAGE_COUNT + 1; index++) {
    size_t ready = index < STAGE_COUNT ? index : index == STAGE_COUNT ? STAGE_CONTEXT : 0;
    run_stages(0, ready);
    for (uint64_t nth = 1; index < STAGE_COUNT    ? try_stage(kind, index, nth)
                           : index == STAGE_COUNT ? try_requests(kind, nth)
                                                  : try_destroying(kind, nth);
         nth++) {
      kind->count++;
    }
    undo_stages(0, ready);
    require(heap_live() == blocks, "no host memory to be left by any trial of this stage");
    require(open_files() == files, "no file to be left open by any trial of this stage");
  }
}

static xrt_status run_without_failure(void) {
  for (size_t i = 0; i < STAGE_COUNT; i++) XRT_TRY(stages[i].run(&subject, &error));
  XRT_TRY(life_request(&subject, 0, &error));
  XRT_TRY(life_take_outputs(&subject, 0, &expected_hash, &error));
  undo_stages(0, STAGE_COUNT);
  return XRT_OK;
}

int main(int count, char **words) {
  require(count >= 3, "a model and a mode");
  xrt_safetensors *inputs = NULL;
  if (count > 3 && strcmp(words[3], "-") != 0)
    require(xrt_safetensors_load(words[3], &inputs, &error) == XRT_OK, "inputs");
  const char *setting = getenv("XRT_EMULATOR_COMPUTE");
  computes = !setting || strcmp(setting, "0") != 0;
  subject.path = words[1];
  subject.mode = strcmp(words[2], "graph") == 0 ? XRT_MODE_GRAPH : XRT_MODE_STREAM;
  if (strcmp(words[2], "observed") == 0)
    subject.observe = XRT_OBSERVE_TIMELINE | XRT_OBSERVE_CHECKSUMS | XRT_OBSERVE_NAN;
  subject.inputs = inputs;
  subject.tuning_cache = count > 4 ? words[4] : NULL;
  require(cuInit(0) == CUDA_SUCCESS, "the emulator");
  if (run_without_failure() != XRT_OK) {
    printf("%s\n", error.message);
    (void)fflush(stdout);
    _exit(EXIT_UNRUNNABLE);
  }
  fault allocations = {"allocation", heap_fail, 1U << XRT_OUT_OF_MEMORY};
  fault calls = {"call", xrt_emulator_fail_call, 1U << XRT_OUT_OF_MEMORY | 1U << XRT_DEVICE_ERROR};
  sweep(&allocations);
  sweep(&calls);
  printf("%llu %llu\n", (unsigned long long)allocations.count, (unsigned long long)calls.count);
  xrt_safetensors_destroy(inputs);
  return EXIT_SUCCESS;
}
