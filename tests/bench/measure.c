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
/* Calls are timed in batches, because one of xrt's can take less time than reading the clock. */
#define BATCHES 25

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

static void count_instructions(size_t calls) {
  CALLGRIND_START_INSTRUMENTATION;
  CALLGRIND_ZERO_STATS;
  call(calls);
  CALLGRIND_DUMP_STATS;
  CALLGRIND_STOP_INSTRUMENTATION;
}

static void report(size_t calls, double first_result) {
  printf("{\"first_result_at\":%.6f,\"seconds\":%.4g", first_result, median_seconds(calls));
  xrt_emulator_reset_calls();
  allocations_start_counting();
  call(calls);
  printf(",\"allocations\":%g,\"driver_calls\":%g", (double)allocations_counted() / (double)calls,
         (double)xrt_emulator_calls(NULL) / (double)calls);
  printf(",\"peak_kb\":%ld}\n", peak_resident_kb());
}

int main(int count, char **arguments) {
  if (count < 5) errx(2, "usage: %s MODEL graphs|streams BUFFER_SETS CALLS [CLIENT ARGUMENTS]", arguments[0]);
  buffer_sets = strtoul(arguments[3], NULL, 10);
  const size_t calls = strtoul(arguments[4], NULL, 10);
  if (!buffer_sets || !calls) errx(2, "BUFFER_SETS and CALLS must be positive");
  client_open(
      &(client_options){arguments[1], strcmp(arguments[2], "graphs") == 0, buffer_sets, &arguments[5]});
  call(1);
  const double first_result = now();
  call(WARM_UP_ROUNDS * buffer_sets);
  if (RUNNING_ON_VALGRIND) {
    count_instructions(calls);
  } else {
    report(calls, first_result);
  }
  fflush(stdout);
  _exit(0); /* XLA's threads are still running */
}
