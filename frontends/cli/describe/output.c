#include "frontends/cli/describe/output.h"

#include "frontends/cli/base/arguments.h"
#include "frontends/cli/base/output_file.h"

enum { PROTO = FIRST_LONG_OPTION };

static const struct argp_option option_table[] = {
    {"proto", PROTO, "FILE", 0, "Also write the description as a binary protobuf message."},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state) {
  if (key != PROTO) return ARGP_ERR_UNKNOWN;
  *(const char **)state->input = text;
  return 0;
}

const struct argp proto_argp = {option_table, parse_option};

static bool write_proto(FILE *file, const void *content) {
  const xrt_description *description = content;
  return fwrite(description->proto, 1, description->proto_size, file) == description->proto_size;
}

bool description_output(xrt_description *description, const char *proto_path) {
  bool is_written = !proto_path || output_file_write(proto_path, write_proto, description);
  if (is_written) (void)fputs(description->text, stdout);
  xrt_description_destroy(description);
  return is_written;
}
