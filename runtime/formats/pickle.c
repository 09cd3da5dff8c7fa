#include "runtime/formats/pickle.h"

#include "runtime/formats/damage.h"
#include "runtime/formats/wire.h"

enum { PROTO = 0x80, TUPLE2 = 0x86, BINPERSID = 'Q', STOP = '.' };

typedef enum { FIXED, COUNTED, LINES } argument_form;
typedef enum { OTHER, BYTES, BOOKKEEPING } opcode_role;

typedef struct {
  const char *opcodes;
  argument_form form;
  uint8_t size; /* Of the argument or of its count; or the number of lines. */
  opcode_role role;
} opcode_group;

/* Protocols 0 to 5. */
static const opcode_group groups[] = {
    {"\x94", FIXED, 0, BOOKKEEPING},
    {"q", FIXED, 1, BOOKKEEPING},
    {"r", FIXED, 4, BOOKKEEPING},
    {"\x95", FIXED, 8, BOOKKEEPING},
    {"C", COUNTED, 1, BYTES},
    {"B", COUNTED, 4, BYTES},
    {"\x8e\x96", COUNTED, 8, BYTES},
    {"().012NQR]abdelostu}\x81\x85\x86\x87\x88\x89\x8f\x90\x91\x92\x93\x97\x98", FIXED, 0},
    {"Kh\x80\x82", FIXED, 1},
    {"M\x83", FIXED, 2},
    {"Jj\x84", FIXED, 4},
    {"G", FIXED, 8},
    {"U\x8a\x8c", COUNTED, 1},
    {"TX\x8b", COUNTED, 4},
    {"\x8d", COUNTED, 8},
    {"FILPSVgp", LINES, 1},
    {"ci", LINES, 2},
};

typedef struct {
  uint8_t opcode;
  opcode_role role;
  xrt_bytes argument;
} instruction;

bool xrt_pickle_matches(xrt_bytes bytes) {
  return bytes.size >= 2 && bytes.data[0] == PROTO && bytes.data[1] >= 2 && bytes.data[1] <= 5;
}

static bool take_lines(xrt_bytes *rest, int count, xrt_bytes *out_line) {
  for (int line = 0; line < count; line++) {
    const uint8_t *end = memchr(rest->data, '\n', rest->size);
    if (!end || !xrt_wire_take(rest, (size_t)(end - rest->data) + 1, out_line)) return false;
  }
  return true;
}

static bool take_argument(xrt_bytes *rest, const opcode_group *group, xrt_bytes *out_argument) {
  if (group->form == LINES) return take_lines(rest, group->size, out_argument);
  if (!xrt_wire_take(rest, group->size, out_argument)) return false;
  return group->form == FIXED ||
         xrt_wire_take(rest, xrt_little_endian(out_argument->data, group->size), out_argument);
}

static xrt_status take_instruction(xrt_bytes *rest, instruction *out_instruction, xrt_error *error) {
  xrt_bytes first;
  if (!xrt_wire_take(rest, 1, &first)) return xrt_fail_truncated(error, "a pickle");
  uint8_t opcode = first.data[0];
  for (size_t i = 0; opcode && i < XRT_COUNT(groups); i++) {
    if (!strchr(groups[i].opcodes, opcode)) continue;
    *out_instruction = (instruction){.opcode = opcode, .role = groups[i].role};
    if (take_argument(rest, &groups[i], &out_instruction->argument)) return XRT_OK;
    return xrt_fail_truncated(error, "a pickle");
  }
  return xrt_fail_damaged(error, "0x%02x is not a pickle opcode", opcode);
}

xrt_status xrt_pickle_open(xrt_bytes bytes, xrt_bytes *out_content, xrt_error *error) {
  /* The executable is the persistent id ("exec", bytes): four instructions, but for bookkeeping. */
  instruction tag = {0}, payload = {0}, tuple = {0}, current = {0};
  xrt_bytes inner_pickle = {0};
  while (current.opcode != STOP) {
    XRT_TRY(take_instruction(&bytes, &current, error));
    if (current.role == BOOKKEEPING) continue;
    if (current.opcode == BINPERSID && tuple.opcode == TUPLE2 && payload.role == BYTES &&
        xrt_bytes_are(tag.argument, "exec")) {
      *out_content = payload.argument;
      return XRT_OK;
    }
    if (current.role == BYTES && !inner_pickle.size && xrt_pickle_matches(current.argument)) {
      inner_pickle = current.argument;
    }
    tag = payload;
    payload = tuple;
    tuple = current;
  }
  *out_content = inner_pickle;
  if (inner_pickle.size) return XRT_OK;
  return xrt_fail(error, XRT_MALFORMED,
                  "this is a Python pickle with no executable in it; save what "
                  "jax.experimental.serialize_executable.serialize(compiled) returns");
}
