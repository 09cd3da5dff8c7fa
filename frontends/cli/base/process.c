#include "frontends/cli/base/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint64_t start_ns;

void process_note_start(void) {
  start_ns = read_clock_ns(CLOCK_BOOTTIME) - read_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

static void read_text(const char *path, char *text, size_t capacity) {
  FILE *file = fopen(path, "re");
  text[file ? fread(text, 1, capacity - 1, file) : 0] = '\0';
  if (file) (void)fclose(file);
}

/* The end of the clock tick in which the process was created. */
static uint64_t latest_possible_start_ns(void) {
  enum { FIELDS_FROM_NAME_TO_START = 20 };
  char text[1024];
  read_text("/proc/self/stat", text, sizeof text);
  const char *field = strrchr(text, ')');
  for (int i = 0; field && i < FIELDS_FROM_NAME_TO_START; i++) field = strchr(field + 1, ' ');
  uint64_t ticks = field ? strtoull(field, NULL, 10) : 0;
  return ticks ? (ticks + 1) * (1000000000 / (uint64_t)sysconf(_SC_CLK_TCK)) : UINT64_MAX;
}

double process_age_ms(void) {
  uint64_t now = read_clock_ns(CLOCK_BOOTTIME);
  /* CPU time before main is exact but misses waits for the disk. The kernel's record counts 10 ms ticks. */
  uint64_t latest = latest_possible_start_ns();
  return (double)(now - (latest < start_ns ? latest : start_ns)) / 1e6;
}

uint64_t process_peak_rss_kb(void) {
  /* getrusage would include the peak of the program that started this one. */
  char text[8192];
  read_text("/proc/self/status", text, sizeof text);
  const char *line = strstr(text, "VmHWM:");
  return line ? strtoull(line + strlen("VmHWM:"), NULL, 10) : 0;
}
