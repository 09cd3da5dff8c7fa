/* The XRT_EMULATOR_* variables. */
#include <errno.h>
#include <stdio.h>

#include "emulator/driver/base.h"
#include "emulator/driver/control.h"
#include "emulator/driver/scheduler.h"
#include "emulator/driver/trace.h"

#define MAX_SCRIPTED_SCALARS 256

emulator_settings settings;
_Atomic int shortcut_blockers;

static uint64_t script[MAX_SCRIPTED_SCALARS];
static size_t script_length;
static size_t script_position[MAX_DEVICES];

bool next_scripted_scalar(int device, uint64_t *out_value) {
  if (script_length) *out_value = script[script_position[device]++ % script_length];
  return script_length != 0;
}

void rewind_scripted_scalars(void) {
  memset(script_position, 0, sizeof script_position);
}

/* Returns the text after the number, or NULL. */
static const char *parse_number(const char *text, uint64_t *out_value) {
  char *end;
  errno = 0;
  *out_value = strtoull(text, &end, 10);
  return errno || end == text || *text == '-' ? NULL : end;
}

static bool parse_whole_number(const char *text, uint64_t *out_value) {
  const char *end = parse_number(text, out_value);
  return end && !*end;
}

static bool set_scalars(const char *text) {
  rewind_scripted_scalars();
  for (script_length = 0; text && *text; text += *text == ',') {
    if (script_length == MAX_SCRIPTED_SCALARS) return false;
    text = parse_number(text, &script[script_length++]);
    if (!text) return false;
  }
  return true;
}

static bool set_compute(const char *text) {
  static const char *const names[] = {
      [COMPUTE_NOTHING] = "0", [COMPUTE_COPIES] = "copies", [COMPUTE_ALL] = "1"};
  for (size_t mode = 0; mode < COUNT_OF(names); mode++) {
    if (strcmp(text ? text : "1", names[mode]) != 0) continue;
    shortcut_blockers += (mode == COMPUTE_ALL) - (settings.compute == COMPUTE_ALL);
    settings.compute = (compute_mode)mode;
    return true;
  }
  return false;
}

static bool set_failing_call(const char *text) {
  uint64_t nth = 0;
  if (text && !parse_whole_number(text, &nth)) return false;
  xrt_emulator_fail_call(nth);
  return true;
}

typedef struct {
  const char *name;
  bool (*set)(const char *text); /* or else it is a number: */
  uint64_t *number;
  uint64_t initial, least, most;
} variable;

static const variable variables[] = {
    {"DEVICES", NULL, &settings.devices, 8, 0, MAX_DEVICES},
    {"DRIVER_VERSION", NULL, &settings.driver_version, 13000, 1000, 99990},
    {"CAPABILITY", NULL, &settings.capability, 90, 50, 255},
    {"MEMORY_MB", NULL, &settings.memory_mb, 81008, 1, UINT32_MAX},
    {"SEED", NULL, &settings.seed, 1, 0, UINT64_MAX},
    {"TIMEOUT", NULL, &settings.timeout_seconds, 60, 1, UINT32_MAX},
    {"RACES", NULL, &settings.check_races, 1, 0, 1},
    {"LAUNCH_US", NULL, &settings.launch_microseconds, 0, 0, 999999},
    {"COMPUTE", set_compute},
    {"SCALARS", set_scalars},
    {"TRACE", trace_set_file},
    {"COUNTS", set_counts_file},
    {"REFUSE", set_refused_functions},
    {"FAIL_CALL", set_failing_call},
};

static bool set_variable(const variable *target, const char *text) {
  if (text && !*text) text = NULL;
  if (target->set) return target->set(text);
  uint64_t value = target->initial;
  if (text && (!parse_whole_number(text, &value) || value < target->least || value > target->most))
    return false;
  *target->number = value;
  if (target->number == &settings.seed) scheduler_seed(value);
  if (target->number == &settings.capability) settings.takes_later_code = !text;
  return true;
}

bool xrt_emulator_set(const char *name, const char *value) {
  LOCK();
  for (size_t i = 0; i < COUNT_OF(variables); i++) {
    if (strcmp(name, variables[i].name) == 0) return set_variable(&variables[i], value);
  }
  return false;
}

__attribute__((constructor)) static void read_environment(void) {
  for (size_t i = 0; i < COUNT_OF(variables); i++) {
    char name[64];
    snprintf(name, sizeof name, "XRT_EMULATOR_%s", variables[i].name);
    if (set_variable(&variables[i], getenv(name))) continue;
    settings.invalid_variable = variables[i].name;
    set_variable(&variables[i], NULL);
  }
}

bool emu_is_computing(void) {
  return settings.compute == COMPUTE_ALL;
}

double emu_timeout_seconds(void) {
  return (double)settings.timeout_seconds;
}
