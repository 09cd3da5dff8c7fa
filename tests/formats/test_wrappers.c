#include "runtime/formats/cache_entry.h"
#include "runtime/formats/executable_proto.h"
#include "tests/formats/check.h"
#include "tests/formats/riegeli_writer.h"

#define EXECUTABLE "xla.gpu.GpuExecutableProto"
#define WRAPPER "xla.ExecutableAndOptionsProto"
#define OPTIONS LITERAL("\x1a\x02\x20\x01")

static xrt_error error;
static xrt_container container;

static xrt_status unwrap(xrt_bytes file) {
  return xrt_unwrap(file, &bytes_arena, &container, &error);
}

/* A module and an allocation, which is as far as unwrapping looks. */
static xrt_bytes executable(xrt_bytes filling) {
  return JOIN(bytes_field(1, bytes_field(1, filling)), bytes_field(10, LITERAL("")));
}

static xrt_bytes with_options(xrt_bytes content) {
  return JOIN(bytes_field(1, content), bytes_field(2, OPTIONS));
}

static xrt_bytes with_ifrt_header(xrt_bytes content, xrt_bytes name) {
  xrt_bytes metadata = JOIN(number_field(1, 1), bytes_field(2, LITERAL("pjrt_ifrt")), bytes_field(7, name));
  return JOIN(varint(metadata.size), metadata, content);
}

static xrt_bytes as_cache_entry(codec kind, xrt_bytes content) {
  return compressed(kind, JOIN(LITERAL("\0\0\0\x07"), content));
}

static xrt_bytes as_pickle(xrt_bytes content) {
  return JOIN(LITERAL("\x80\x04\x8c\x04"
                      "exec\x94"
                      "B"),
              little_endian(content.size, 4), content, LITERAL("\x94\x86Q."));
}

static void assert_holds(xrt_bytes file, xrt_bytes message) {
  assert_ok(unwrap(file));
  assert_int_equal(container.part_count, 1);
  assert_bytes_equal(container.parts[0], message);
}

static xrt_bytes inner_layer(int form, xrt_bytes message) {
  split_piece piece = merged(message);
  return form ? split_proto(form == 1 ? CODEC_SNAPPY : CODEC_BROTLI, EXECUTABLE, &piece, 1) : message;
}

static xrt_bytes options_layer(int form, xrt_bytes content) {
  split_piece pieces[] = {overriding(1, content), merged(bytes_field(2, OPTIONS))};
  return form == 0   ? content
         : form == 1 ? with_options(content)
                     : split_proto(CODEC_NONE, WRAPPER, pieces, 2);
}

static xrt_bytes outer_layer(int form, xrt_bytes content) {
  return form == 0   ? content
         : form == 1 ? as_pickle(content)
                     : as_cache_entry(form == 2 ? CODEC_ZLIB : CODEC_ZSTD, content);
}

static void every_combination_of_layers_opens(void **state) {
  for (int forms = 0; forms < 3 * 3 * 2 * 4; forms++) {
    int inner = forms % 3, options = forms / 3 % 3, ifrt = forms / 9 % 2, outer = forms / 18;
    xrt_bytes message = executable(noise(70000)), file = options_layer(options, inner_layer(inner, message));
    assert_holds(outer_layer(outer, ifrt ? with_ifrt_header(file, LITERAL("f")) : file), message);
    assert_int_equal(container.has_pjrt_wrapper, options != 0);
    assert_int_equal(container.has_ifrt_header, ifrt);
    bytes_release();
  }
}

static void an_ifrt_length_is_not_taken_for_a_magic_number(void **state) {
  /* 0x78 starts zlib, 0x28 zstd, and 512 and 640 are the pickle's 80 04 and 80 05. */
  xrt_bytes message = executable(LITERAL("m"));
  for (size_t size = 0; size < 700; size++)
    assert_holds(with_ifrt_header(with_options(message), zeros(size)), message);
}

static void a_split_proto_keeps_its_parts_in_order(void **state) {
  split_piece pieces[] = {overriding(3, LITERAL("ptx")),
                          overriding(4, noise(100000)),
                          merged(LITERAL("one")),
                          {bytes_field(9, LITERAL("")), LITERAL("of an unknown kind")},
                          merged(LITERAL("two"))};
  assert_ok(unwrap(split_proto(CODEC_ZSTD, EXECUTABLE, pieces, XRT_COUNT(pieces))));
  assert_bytes_equal(container.asm_text, LITERAL("ptx"));
  assert_bytes_equal(container.binary, noise(100000));
  assert_int_equal(container.part_count, 2);
  assert_bytes_equal(container.parts[0], LITERAL("one"));
  assert_bytes_equal(container.parts[1], LITERAL("two"));
}

static void other_split_protos_are_refused(void **state) {
  split_piece piece = overriding(19, LITERAL("x"));
  assert_refused(unwrap(split_proto(CODEC_NONE, EXECUTABLE, &piece, 1)), XRT_UNSUPPORTED, "field 19");
  piece = overriding(1, LITERAL("x"));
  assert_refused(unwrap(split_proto(CODEC_NONE, EXECUTABLE, &piece, 1)), XRT_MALFORMED, "not a string");
  assert_refused(unwrap(split_proto(CODEC_NONE, "xla.HloProto", &piece, 1)), XRT_MALFORMED,
                 "\"xla.HloProto\"");
  xrt_bytes records[] = {LITERAL(""), LITERAL("training example")};
  chunk content = records_chunk(CODEC_NONE, records, 2);
  assert_refused(unwrap(riegeli_file(&content, 1)), XRT_MALFORMED, "not an XLA split proto");
}

static void a_cache_entry_can_expand_far_more_than_usual(void **state) {
  xrt_bytes message = executable(zeros(3 << 20));
  assert_holds(as_cache_entry(CODEC_ZLIB, message), message);
  assert_holds(as_cache_entry(CODEC_ZSTD, message), message);
  /* The first frame's size is only a part of the whole. */
  xrt_bytes rest = {message.data + 100, message.size - 100};
  assert_holds(JOIN(as_cache_entry(CODEC_ZSTD, first_bytes(message, 100)), compressed(CODEC_ZSTD, rest)),
               message);
}

static void a_cache_entry_stops_at_the_limit(void **state) {
  xrt_bytes file = as_cache_entry(CODEC_ZLIB, executable(zeros(3 << 20))), content;
  xrt_arena arena = {0};
  xrt_expansion expansion = {&arena, 2 << 20, 2 << 20};
  assert_refused(xrt_cache_entry_open(file, xrt_executable_proto_matches, &expansion, &content, &error),
                 XRT_MALFORMED, "past the limit of 2 MiB");
  assert_true(arena.total < 1 << 20);
  xrt_arena_free(&arena);
}

static void a_cache_entry_of_any_size_opens(void **state) {
  for (size_t size = 4070; size < 4100; size++) {
    xrt_bytes message = executable(noise(size));
    assert_holds(as_cache_entry(CODEC_ZLIB, message), message);
    assert_holds(as_cache_entry(CODEC_ZSTD, message), message);
  }
}

static void a_file_compressed_by_hand_opens(void **state) {
  xrt_bytes message = executable(noise(100));
  assert_holds(compressed(CODEC_ZSTD, with_options(message)), message);
}

static void a_damaged_cache_entry_is_refused(void **state) {
  xrt_bytes zlib = as_cache_entry(CODEC_ZLIB, executable(noise(1000)));
  assert_refused(unwrap(with_bit_flipped(zlib, zlib.size / 2)), XRT_MALFORMED, "zlib stream does not decode");
  xrt_bytes zstd = as_cache_entry(CODEC_ZSTD, executable(noise(1000)));
  assert_refused(unwrap(JOIN(zstd, LITERAL("more bytes"))), XRT_MALFORMED, "zstd says");
}

static void pickles_are_walked_opcode_by_opcode(void **state) {
  xrt_bytes message = executable(LITERAL("m"));
  xrt_bytes decoy = JOIN(LITERAL("C\x0c"),
                         LITERAL("\x8c\x04"
                                 "exec"
                                 "C\x01x\x86Q."),
                         LITERAL("cos\nsystem\nG12345678"));
  xrt_bytes frame = JOIN(LITERAL("\x95"), little_endian(6, 8));
  xrt_bytes huge = JOIN(LITERAL("\x8e"), little_endian(message.size, 8), message);
  assert_holds(JOIN(LITERAL("\x80\x05"), decoy, frame,
                    LITERAL("\x8c\x04"
                            "exec"),
                    huge, frame, LITERAL("\x86Q.")),
               message);
  /* pickle.dump(serialize(compiled)) holds the first pickle as bytes. */
  xrt_bytes inner = as_pickle(message);
  assert_holds(JOIN(LITERAL("\x80\x04"
                            "C"),
                    little_endian(inner.size, 1), inner, LITERAL("NN\x87.")),
               message);
  assert_refused(unwrap(JOIN(LITERAL("\x80\x04"), decoy, LITERAL("."))), XRT_MALFORMED,
                 "pickle with no executable");
  assert_refused(unwrap(LITERAL("\x80\x04\xff.")), XRT_MALFORMED, "0xff is not a pickle opcode");
}

static void wrappers_nest_only_so_deep(void **state) {
  xrt_bytes message = executable(LITERAL("m")), file = message;
  for (int depth = 0; depth < 4; depth++) file = outer_layer(1 + depth % 3, file);
  assert_holds(file, message);
  assert_refused(unwrap(as_pickle(file)), XRT_MALFORMED, "limit of 4 times");
}

static void every_truncation_is_refused(void **state) {
  for (int outer = 0; outer < 4; outer++) {
    xrt_bytes layers = options_layer(2, inner_layer(1, executable(LITERAL("m"))));
    xrt_bytes file = outer_layer(outer, with_ifrt_header(layers, LITERAL("f")));
    /* Nothing after a pickle's executable is read, and the last byte is its STOP. */
    for (size_t size = 0; size < file.size - (outer == 1); size++) {
      xrt_arena arena = {0};
      xrt_status status = xrt_unwrap(first_bytes(file, size), &arena, &container, &error);
      xrt_arena_free(&arena);
      /* Until the first magic numbers are whole, it could be any file. */
      assert_refused(status, XRT_MALFORMED, size < 25 ? "" : "truncated");
    }
  }
}

static void other_files_are_named(void **state) {
  const struct {
    xrt_bytes file;
    const char *words;
  } cases[] = {
      {LITERAL(""), "an empty file"},
      {LITERAL("version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"), "git lfs pull"},
      {LITERAL("ML\xefR\x0dStableHLO_v1.9.0\0"), "StableHLO (MLIR bytecode)"},
      {LITERAL("module @jit_f {\n  func.func public @main() {}\n}\n"), "StableHLO (MLIR text)"},
      {LITERAL("\nmodule @jit_f {\n  func.func public @main() {}\n}\n"), "StableHLO (MLIR text)"},
      {LITERAL("HloModule jit_f\n\nENTRY main {}\n"), "HLO text"},
      {JOIN(bytes_field(1, LITERAL("jit_f")), bytes_field(2, LITERAL("main")), number_field(5, 1)),
       "an HLO proto"},
      {JOIN(little_endian(40, 4), zeros(50), LITERAL("ML\xefR")), "jax.export"},
      {JOIN(number_field(1, 9), bytes_field(2, LITERAL("pytorch")), bytes_field(7, zeros(9))),
       "an ONNX model"},
      {LITERAL("\x1c\0\0\0TFL3\0\0"), "TensorFlow Lite"},
      {LITERAL("GGUF\x03\0\0\0"), "GGUF"},
      {LITERAL("\177ELF\x02\x01"), "an ELF file"},
      {LITERAL(".version 8.0\n.target sm_90a\n"), "PTX text"},
      {LITERAL("<!DOCTYPE html>\n<title>Sign in</title>"), "a web page"},
      {LITERAL("\x1f\x8b\x08\0"), "gunzip"},
      {LITERAL("PK\x03\x04\0\0"), "a zip archive"},
      {LITERAL("\x93NUMPY\x01\0"), "a NumPy .npy file"},
      {file_content(XRT_FIXTURES "/0.10.2/add/inputs.safetensors"), "a safetensors file"},
      {as_cache_entry(CODEC_ZLIB, LITERAL("ML\xefR\x0d")), "StableHLO"},
      {LITERAL("import jax\n"), "a text file"},
      {noise(1000), "not an XLA:GPU executable in any known form"},
  };
  for (size_t i = 0; i < XRT_COUNT(cases); i++)
    assert_refused(unwrap(cases[i].file), XRT_MALFORMED, cases[i].words);
  assert_refused(unwrap(file_content(XRT_FIXTURES "/refuse/cpu_executable.xla")), XRT_INCOMPATIBLE,
                 "for the CPU");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(every_combination_of_layers_opens),
      TEST(an_ifrt_length_is_not_taken_for_a_magic_number),
      TEST(a_split_proto_keeps_its_parts_in_order),
      TEST(other_split_protos_are_refused),
      TEST(a_cache_entry_can_expand_far_more_than_usual),
      TEST(a_cache_entry_stops_at_the_limit),
      TEST(a_cache_entry_of_any_size_opens),
      TEST(a_file_compressed_by_hand_opens),
      TEST(a_damaged_cache_entry_is_refused),
      TEST(pickles_are_walked_opcode_by_opcode),
      TEST(wrappers_nest_only_so_deep),
      TEST(every_truncation_is_refused),
      TEST(other_files_are_named),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
