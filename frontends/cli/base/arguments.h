/* Values of options. A bad one ends the command with a usage error. */
#pragma once

#include <argp.h>
#include <xrt.h>

#include "frontends/cli/base/text.h"
#include "frontends/common/choices.h"

enum { EXIT_USAGE = 2 };

/* Where the keys of options with no short form start. Each argp parser has its own. */
enum { FIRST_LONG_OPTION = 256 };

uint64_t parse_number(struct argp_state *state, const char *option, const char *text, uint64_t minimum,
                      uint64_t maximum);
/* Reads an option with one of the parsers of frontends/common/choices.h. */
#define PARSE_COMMON(state, option, parser, ...)                     \
  do {                                                               \
    xrt_error error_;                                                \
    if (parser(__VA_ARGS__, &error_) != XRT_OK)                      \
      argp_error(state, "%s %s", option, printable(error_.message)); \
  } while (0)
/* The index of `text` in `choices`. */
int parse_choice(struct argp_state *state, const char *option, const char *text, const char *const *choices,
                 size_t count);
