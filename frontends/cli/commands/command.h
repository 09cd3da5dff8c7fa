/* A subcommand of xrt. A new one is a file in this folder, a line here and a row in main.c. */
#pragma once

#include <argp.h>
#include <xrt.h>

typedef struct {
  const char *name;
  const char *summary;
  const struct argp *parser; /* Its input is `options_size` zeroed bytes, which `run` then gets. */
  size_t options_size;
  bool (*run)(const void *options);
} command;

extern const command run_command;
extern const command inspect_command;
extern const command bench_command;
extern const command check_command;
extern const command doctor_command;
extern const command target_command;
extern const command devices_command;
extern const command chat_command;
extern const command tokenize_command;
