#include "runtime/formats/riegeli.h"
#include "tests/formats/check.h"
#include "tests/formats/riegeli_writer.h"

static const codec codecs[] = {CODEC_NONE, CODEC_BROTLI, CODEC_SNAPPY, CODEC_ZSTD};

static xrt_error error;
static xrt_records records;

static xrt_status read_file(xrt_bytes file) {
  xrt_expansion expansion = xrt_expansion_begin(file.size, &bytes_arena);
  return xrt_riegeli_read(file, &expansion, &records, &error);
}

static xrt_status read_chunk(chunk content) {
  return read_file(riegeli_file(&content, 1));
}

static void assert_records(const xrt_bytes *expected, size_t count) {
  assert_int_equal(records.count, count);
  for (size_t i = 0; i < count; i++) assert_bytes_equal(records.items[i], expected[i]);
}

static void the_writer_starts_files_as_xla_does(void **state) {
  xrt_bytes real = file_content(XRT_FIXTURES "/0.10.2/add/model.xla"), signature = riegeli_file(NULL, 0);
  assert_int_equal(signature.size, RIEGELI_SIGNATURE_BYTES);
  assert_non_null(memmem(real.data, real.size, signature.data, signature.size));
}

static void every_codec_gives_the_records(void **state) {
  xrt_bytes written[] = {LITERAL("first"), LITERAL(""), noise(200000), zeros(300000), LITERAL("last")};
  for (size_t i = 0; i < XRT_COUNT(codecs); i++) {
    assert_ok(read_chunk(records_chunk(codecs[i], written, XRT_COUNT(written))));
    assert_records(written, XRT_COUNT(written));
  }
}

static void a_block_header_can_fall_anywhere(void **state) {
  /* The boundary moves from after the second chunk, through its data and its header, into the first. */
  for (size_t size = RIEGELI_BLOCK_BYTES - 180; size < RIEGELI_BLOCK_BYTES - 100; size++) {
    xrt_bytes written[] = {noise(size), LITERAL("second"), LITERAL("third")};
    chunk chunks[] = {records_chunk(CODEC_NONE, written, 1), records_chunk(CODEC_NONE, written + 1, 1),
                      records_chunk(CODEC_SNAPPY, written + 2, 1)};
    assert_ok(read_file(riegeli_file(chunks, XRT_COUNT(chunks))));
    assert_records(written, XRT_COUNT(written));
    bytes_release();
  }
}

static void a_chunk_is_padded_to_a_byte_for_each_record(void **state) {
  size_t to_boundary = RIEGELI_BLOCK_BYTES - RIEGELI_SIGNATURE_BYTES;
  size_t counts[] = {1000, to_boundary, to_boundary + 1, to_boundary + 24, to_boundary + 26};
  for (size_t i = 0; i < XRT_COUNT(counts); i++) {
    xrt_bytes *written = XRT_NEW(&bytes_arena, xrt_bytes, counts[i] + 1);
    written[counts[i]] = LITERAL("after");
    chunk chunks[] = {records_chunk(CODEC_ZSTD, written, counts[i]),
                      records_chunk(CODEC_NONE, &written[counts[i]], 1)};
    assert_ok(read_file(riegeli_file(chunks, XRT_COUNT(chunks))));
    assert_records(written, counts[i] + 1);
  }
}

static void metadata_and_padding_are_skipped(void **state) {
  xrt_bytes record = LITERAL("record");
  chunk chunks[] = {
      {'m', .data = noise(50)}, records_chunk(CODEC_NONE, &record, 1), {'p', .data = zeros(70000)}};
  assert_ok(read_file(riegeli_file(chunks, XRT_COUNT(chunks))));
  assert_records(&record, 1);
}

static void every_byte_is_under_a_hash(void **state) {
  xrt_bytes record = noise(RIEGELI_BLOCK_BYTES);
  chunk content = records_chunk(CODEC_NONE, &record, 1);
  xrt_bytes file = riegeli_file(&content, 1);
  for (size_t at = 0; at < 128; at++) {
    assert_refused(read_file(with_bit_flipped(file, at)), XRT_MALFORMED, "fails its hash");
    assert_refused(read_file(with_bit_flipped(file, RIEGELI_BLOCK_BYTES - 8 + at)), XRT_MALFORMED,
                   "fails its hash");
  }
}

static void a_cut_inside_a_chunk_is_noticed(void **state) {
  xrt_bytes record = noise(RIEGELI_BLOCK_BYTES);
  chunk content = records_chunk(CODEC_SNAPPY, &record, 1);
  xrt_bytes file = riegeli_file(&content, 1);
  for (size_t size = 1; size < file.size; size += size == 200 ? RIEGELI_BLOCK_BYTES - 210 : 1) {
    if (size != RIEGELI_SIGNATURE_BYTES)
      assert_refused(read_file(first_bytes(file, size)), XRT_MALFORMED, "truncated");
  }
}

static void a_chunk_must_agree_with_its_header(void **state) {
  xrt_bytes written[] = {LITERAL("one"), LITERAL("two")};
  for (size_t i = 0; i < XRT_COUNT(codecs); i++) {
    chunk good = records_chunk(codecs[i], written, 2);
    assert_refused(read_chunk((chunk){'r', 3, good.decoded_size, good.data}), XRT_MALFORMED, "do not add up");
    assert_refused(read_chunk((chunk){'r', 1, good.decoded_size, good.data}), XRT_MALFORMED, "do not add up");
    assert_refused(read_chunk((chunk){'r', 2, good.decoded_size + 1, good.data}), XRT_MALFORMED,
                   "wrong size");
    good.data.size--;
    assert_refused(read_chunk(good), XRT_MALFORMED, "damaged");
  }
  assert_refused(read_chunk((chunk){'r', 1, 0, LITERAL("")}), XRT_MALFORMED, "no record sizes");
}

static void what_xla_never_writes_is_named(void **state) {
  assert_refused(read_chunk((chunk){'t', 1, 1, LITERAL("x")}), XRT_UNSUPPORTED, "transposed");
  assert_refused(read_chunk((chunk){'x', 1, 1, LITERAL("x")}), XRT_UNSUPPORTED, "chunk type 0x78");
  assert_refused(read_chunk((chunk){'r', 1, 1, LITERAL("l\x01\x01x")}), XRT_UNSUPPORTED, "compression 0x6c");
}

static void sizes_past_the_limits_are_refused_before_allocating(void **state) {
  uint64_t sizes[] = {UINT64_C(1) << 30, UINT64_C(1) << 40, UINT64_MAX};
  for (size_t i = 1; i < XRT_COUNT(codecs); i++) {
    for (size_t j = 0; j < XRT_COUNT(sizes); j++) {
      xrt_bytes block = JOIN(varint(sizes[j]), compressed(codecs[i], zeros(100)));
      chunk bomb = {'r', 1, sizes[j], JOIN(little_endian(codecs[i], 1), varint(block.size), block, block)};
      assert_refused(read_chunk(bomb), XRT_MALFORMED, "past the limit of 512 MiB");
      assert_true(bytes_arena.total < 16 << 20);
    }
  }
  assert_refused(read_chunk((chunk){'r', (1 << 20) + 1, 0, LITERAL("")}), XRT_MALFORMED, "limit of 1048576");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(the_writer_starts_files_as_xla_does), TEST(every_codec_gives_the_records),
      TEST(a_block_header_can_fall_anywhere),    TEST(a_chunk_is_padded_to_a_byte_for_each_record),
      TEST(metadata_and_padding_are_skipped),    TEST(every_byte_is_under_a_hash),
      TEST(a_cut_inside_a_chunk_is_noticed),     TEST(a_chunk_must_agree_with_its_header),
      TEST(what_xla_never_writes_is_named),      TEST(sizes_past_the_limits_are_refused_before_allocating),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
