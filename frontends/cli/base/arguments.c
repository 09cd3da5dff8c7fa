#include "frontends/cli/base/arguments.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "frontends/cli/base/pool.h"
#include "frontends/cli/base/text.h"

uint64_t parse_number(struct argp_state *state, const char *option, const char *text, uint64_t minimum,
                      uint64_t maximum) {
  char *end;
  errno = 0;
  uint64_t value = strtoull(text, &end, 10);
  if (!isdigit((unsigned char)*text) || *end || errno || value < minimum || value > maximum) {
    argp_error(state, "%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not \"%s\"", option, minimum,
               maximum, printable(text));
  }
  return value;
}

int parse_choice(struct argp_state *state, const char *option, const char *text, const char *const *choices,
                 size_t count) {
  const char *list = "";
  for (size_t i = 0; i < count; i++) {
    if (strcmp(text, choices[i]) == 0) return (int)i;
    list = pool_format("%s%s%s", list, i == 0 ? "" : i + 1 < count ? ", " : " or ", choices[i]);
  }
  argp_error(state, "%s takes %s, not \"%s\"", option, list, printable(text));
  return 0;
}
