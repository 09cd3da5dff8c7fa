/* Measures one runtime on one model, and prints a JSON object. Under callgrind, only the calls are counted.
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

#include "emulator/driver/control.h"
#include "tests/bench/allocations.h"
#include "tests/bench/client.h"

#define WARM_UP_ROUNDS 3
#define COUNTED_CALLS 64
/* A batch is long beside reading the clock, and short enough that most are not interrupted. */
#define BATCH_SECONDS 50e-6
#define BATCHES 101

static size_t buffer_sets;

void *allocate(size_t count, size_t size) {
  void *memory = calloc(count + 1, size);
  if (!memory) err(1, "allocating");
  return memory;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* getrusage would include the peak of the process that started this one. */
static long peak_resident_kb(void) {
  FILE *status = fopen("/proc/self/status", "re");
  if (!status) err(1, "/proc/self/status");
  char line[256] = "";
  while (fgets(line, sizeof line, status) && strncmp(line, "VmHWM:", strlen("VmHWM:")) != 0) continue;
  fclose(status);
  return strtol(line + strlen("VmHWM:"), NULL, 10);
}

static void call(size_t times) {
  static size_t set;
  while (times--) {
    client_call(set);
    if (++set == buffer_sets) set = 0;
  }
}

static int compare_times(const void *left, const void *right) {
  return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

static double median_seconds(size_t calls) {
  double times[BATCHES];
  for (size_t i = 0; i < BATCHES; i++) {
    const double start = now();
    call(calls);
    times[i] = (now() - start) / (double)calls;
  }
  qsort(times, BATCHES, sizeof *times, compare_times);
  return times[BATCHES / 2];
}

static double seconds_per_call(void) {
  return median_seconds(1 + (size_t)(BATCH_SECONDS / median_seconds(1)));
}

static void count_instructions(void) {
  CALLGRIND_START_INSTRUMENTATION;
  CALLGRIND_ZERO_STATS;
  call(COUNTED_CALLS);
  CALLGRIND_DUMP_STATS;
  CALLGRIND_STOP_INSTRUMENTATION;
  printf("{\"calls\":%d}\n", COUNTED_CALLS);
}

static void report(double first_result) {
  printf("{\"first_result_at\":%.6f,\"seconds\":%.4g", first_result, seconds_per_call());
  xrt_emulator_reset_calls();
  allocations_start_counting();
  call(COUNTED_CALLS);
  printf(",\"allocations\":%g,\"driver_calls\":%g", (double)allocations_counted() / COUNTED_CALLS,
         (double)xrt_emulator_calls(NULL) / COUNTED_CALLS);
  printf(",\"peak_kb\":%ld}\n", peak_resident_kb());
}

int main(int count, char **arguments) {
  if (count < 4) errx(2, "usage: %s MODEL graphs|streams BUFFER_SETS [CLIENT ARGUMENTS]", arguments[0]);
  buffer_sets = strtoul(arguments[3], NULL, 10);
  if (!buffer_sets) errx(2, "BUFFER_SETS must be positive");
  client_open(
      &(client_options){arguments[1], strcmp(arguments[2], "graphs") == 0, buffer_sets, &arguments[4]});
  call(1);
  const double first_result = now();
  call(WARM_UP_ROUNDS * buffer_sets);
  if (RUNNING_ON_VALGRIND) {
    count_instructions();
  } else {
    report(first_result);
  }
  fflush(stdout);
  _exit(0); /* XLA's threads are still running */
}
