#include <stdlib.h>

#include "runtime/formats/unwrap.h"
#include "runtime/formats/wire.h"
#include "tests/fuzz/fuzz.h"

enum { LARGEST_SEED = 96 << 10 };

static bool keeps_code;

/* Code is most of a file and loading hardly looks at it, so its seeds have empty fatbins and little PTX. */
static xrt_bytes without_code(xrt_bytes message) {
  if (xrt_bytes_start_with(message, "\177ELF")) return JOIN(little_endian(0xba55ed50, 4), zeros(12));
  if (xrt_bytes_start_with(message, "//\n")) return first_bytes(message, 64);
  xrt_bytes rest = message, start = rest, *pieces = NULL;
  size_t count = 0;
  for (xrt_wire_field field; message.size > 512 && xrt_wire_take_field(&rest, &field); start = rest) {
    pieces = xrt_arena_grow(&bytes_arena, pieces, count, sizeof *pieces);
    xrt_bytes content = field.type == PB_WT_STRING ? without_code(field.bytes) : field.bytes;
    bool is_same = content.size == field.bytes.size;
    pieces[count++] =
        is_same ? first_bytes(start, start.size - rest.size) : bytes_field(field.number, content);
  }
  return rest.size ? message : join(pieces, count);
}

static void add_bare_proto(xrt_bytes file) {
  xrt_container container;
  xrt_error error;
  FUZZ_CHECK(xrt_unwrap(file, &bytes_arena, &container, &error) == XRT_OK);
  xrt_bytes bare = JOIN(bytes_field(1, LITERAL("")), join(container.parts, container.part_count));
  if (container.binary.size) bare = JOIN(bare, bytes_field(4, container.binary));
  if (!keeps_code) bare = without_code(bare);
  xrt_program *program;
  xrt_program_options options = {sizeof options, .allow_missing = true};
  FUZZ_CHECK(xrt_program_load_bytes(bare.data, bare.size, &options, &program, &error) == XRT_OK);
  xrt_program_destroy(program);
  if (bare.size <= LARGEST_SEED) fuzz_add_seed(bare);
}

void fuzz_add_program_seeds(bool with_code) {
  keeps_code = with_code;
  fuzz_for_each_fixture("*/*/model.xla", add_bare_proto);
  const char *more = getenv("FUZZ_PROGRAMS");
  if (more) FUZZ_CHECK(fuzz_for_each_file(more, fuzz_add_seed) > 0);
}
