/* Counts calls, and fails those that a test has chosen. */
#include "emulator/driver/base.h"
#include "emulator/driver/control.h"

_Atomic bool failures_are_planned;

static emu_call_site *call_sites;
static uint64_t calls_until_failure;
static char *refused_functions; /* separated by commas */
static char *counts_path;

void list_call_site(emu_call_site *site) {
  LOCK();
  if (site->listed) return;
  site->listed = true;
  site->next = call_sites;
  call_sites = site;
}

static bool is_refused(const char *function) {
  const size_t length = strlen(function);
  for (const char *name = refused_functions; name && *name; name += *name == ',') {
    const size_t name_length = strcspn(name, ",");
    if (name_length == length && memcmp(name, function, length) == 0) return true;
    name += name_length;
  }
  return false;
}

bool planned_failure_strikes(const char *function) {
  LOCK();
  if (is_refused(function)) {
    (void)emu_fail(CUDA_ERROR_NOT_SUPPORTED, "the emulator was told to refuse %s", function);
    return true;
  }
  if (calls_until_failure == 0 || --calls_until_failure > 0) return false;
  failures_are_planned = refused_functions != NULL;
  (void)emu_fail(CUDA_ERROR_OUT_OF_MEMORY, "the emulator was told to fail this call to %s", function);
  return true;
}

bool emu_enter(emu_call_site *site) {
  return admit_call(site);
}

void emu_count(emu_call_site *site) {
  count_call(site);
}

static bool replace_text(char **stored, const char *text) {
  free(*stored);
  *stored = text ? strdup(text) : NULL;
  return *stored || !text;
}

bool set_refused_functions(const char *names) {
  failures_are_planned = names || calls_until_failure;
  return replace_text(&refused_functions, names);
}

bool set_counts_file(const char *path) {
  return replace_text(&counts_path, path);
}

uint64_t xrt_emulator_fail_call(uint64_t nth) {
  LOCK();
  const uint64_t left = calls_until_failure;
  calls_until_failure = nth;
  failures_are_planned = nth || refused_functions;
  return left;
}

uint64_t xrt_emulator_calls(const char *function) {
  LOCK();
  uint64_t total = 0;
  for (const emu_call_site *site = call_sites; site; site = site->next) {
    if (!function || strcmp(function, site->name) == 0) total += site->calls;
  }
  return total;
}

void xrt_emulator_reset_calls(void) {
  LOCK();
  for (emu_call_site *site = call_sites; site; site = site->next) site->calls = 0;
}

void xrt_emulator_write_calls(FILE *file, double divisor) {
  LOCK();
  const char *separator = "";
  fputc('{', file);
  for (const emu_call_site *site = call_sites; site; site = site->next) {
    if (!site->calls) continue;
    fprintf(file, "%s\"%s\":%.10g", separator, site->name, (double)site->calls / divisor);
    separator = ",";
  }
  fputc('}', file);
}

__attribute__((destructor)) static void write_counts_at_exit(void) {
  FILE *file = counts_path && xrt_emulator_calls(NULL) ? fopen(counts_path, "ae") : NULL;
  if (!file) return;
  xrt_emulator_write_calls(file, 1);
  fputc('\n', file);
  fclose(file);
}
