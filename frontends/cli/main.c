/* The xrt command: finds the subcommand, parses its options and runs it. */
#include <stdlib.h>
#include <string.h>

#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/pool.h"
#include "frontends/cli/base/process.h"
#include "frontends/cli/commands/command.h"

static const command *const commands[] = {
    &run_command,    &inspect_command, &bench_command, &check_command,    &doctor_command,
    &target_command, &devices_command, &chat_command,  &tokenize_command,
};

static void print_usage(FILE *stream) {
  (void)fprintf(stream,
                "Usage: xrt COMMAND [ARGUMENT...]\n"
                "Runs executables that XLA compiled for NVIDIA GPUs.\n\n");
  for (size_t i = 0; i < COUNT(commands); i++) {
    (void)fprintf(stream, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
  }
  (void)fprintf(stream,
                "\n`xrt COMMAND --help` lists its options, and `xrt --version` prints the version.\n");
}

static int run(const command *chosen, int count, char **words) {
  void *options = pool_allocate(1, chosen->options_size);
  words[0] = pool_format("xrt %s", chosen->name);
  argp_err_exit_status = EXIT_USAGE;
  if (argp_parse(chosen->parser, count, words, ARGP_IN_ORDER, NULL, options) != 0) return EXIT_USAGE;
  return chosen->run(options) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int dispatch(int count, char **words) {
  for (size_t i = 0; i < COUNT(commands); i++) {
    if (strcmp(words[0], commands[i]->name) == 0) return run(commands[i], count, words);
  }
  if (strcmp(words[0], "--version") == 0) {
    printf("xrt %s\n", xrt_version());
    return EXIT_SUCCESS;
  }
  if (strcmp(words[0], "--help") != 0 && strcmp(words[0], "-h") != 0 && strcmp(words[0], "help") != 0) {
    report("\"%s\" is not a command; `xrt --help` lists them", words[0]);
    return EXIT_USAGE;
  }
  if (count > 1) return dispatch(2, (char *[]){words[1], "--help", NULL});
  print_usage(stdout);
  return EXIT_SUCCESS;
}

int main(int count, char **words) {
  process_note_start();
  if (count < 2) {
    print_usage(stderr);
    return EXIT_USAGE;
  }
  int status = dispatch(count - 1, words + 1);
  if (fflush(stdout) != 0 || ferror(stdout)) {
    report("cannot write to the standard output");
    status = EXIT_FAILURE;
  }
  pool_release();
  return status;
}
