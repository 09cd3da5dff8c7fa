/* Cache entries, pickles, IFRT headers, the options wrapper, and the guesses about other files. */
#include "runtime/formats/unwrap.h"
#include "tests/formats/riegeli_writer.h"
#include "tests/fuzz/fuzz.h"

void fuzz_one(xrt_bytes input) {
  xrt_arena arena = {.limit = 16 << 20};
  xrt_container container;
  xrt_error error;
  xrt_status status = xrt_unwrap(input, &arena, &container, &error);
  if (status == XRT_OK) {
    for (size_t i = 0; i < container.part_count; i++)
      fuzz_touch(container.parts[i].data, container.parts[i].size);
    fuzz_touch(container.asm_text.data, container.asm_text.size);
    fuzz_touch(container.binary.data, container.binary.size);
  } else if (!arena.hit_limit) {
    fuzz_check_refusal(status, &error);
  }
  xrt_arena_free(&arena);
}

void fuzz_seeds(void) {
  xrt_bytes bare = JOIN(bytes_field(1, bytes_field(1, LITERAL("\x01"))), bytes_field(10, LITERAL("")));
  split_piece pieces[] = {overriding(4, LITERAL("cubin")), merged(bare)};
  xrt_bytes split = split_proto(CODEC_SNAPPY, "xla.gpu.GpuExecutableProto", pieces, XRT_COUNT(pieces));
  xrt_bytes ifrt = JOIN(varint(11), bytes_field(2, LITERAL("pjrt_ifrt")), bytes_field(1, bare),
                        bytes_field(2, LITERAL("")));
  xrt_bytes seeds[] = {bare,
                       split,
                       ifrt,
                       compressed(CODEC_ZLIB, JOIN(zeros(4), ifrt)),
                       compressed(CODEC_ZSTD, JOIN(zeros(4), split)),
                       JOIN(LITERAL("\x80\x04"
                                    "cos\nx\n\x8c\x04"
                                    "exec\x94"
                                    "B"),
                            little_endian(ifrt.size, 4), ifrt, LITERAL("\x86Q."))};
  for (size_t i = 0; i < XRT_COUNT(seeds); i++) fuzz_add_seed(seeds[i]);
  fuzz_for_each_fixture("wrappers/*/model.xla", fuzz_add_seed);
}
