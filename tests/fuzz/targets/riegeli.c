/* Riegeli chunks and split protos. Mutation cannot forge hashes, so the input describes chunks and they are
 * hashed here: 2 bytes of padding length, then for each a type, a record count, a decoded size and the data.
 */
#include "runtime/formats/split_proto.h"
#include "runtime/formats/wire.h"
#include "tests/formats/riegeli_writer.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_CHUNKS = 8, EXPANSION_LIMIT = 1 << 20 };

static bool take_chunk(xrt_bytes *rest, chunk *out_chunk) {
  uint64_t type, size;
  if (!xrt_wire_take_varint(rest, &type) || !xrt_wire_take_varint(rest, &out_chunk->record_count) ||
      !xrt_wire_take_varint(rest, &out_chunk->decoded_size) || !xrt_wire_take_varint(rest, &size)) {
    return false;
  }
  out_chunk->type = (uint8_t)type;
  out_chunk->record_count %= 2 * RIEGELI_BLOCK_BYTES;
  return xrt_wire_take(rest, XRT_MIN(size, rest->size), &out_chunk->data);
}

void fuzz_one(xrt_bytes input) {
  xrt_bytes padding;
  if (!xrt_wire_take(&input, 2, &padding)) return;
  chunk chunks[MAX_CHUNKS] = {{'p', .data = zeros(xrt_little_endian(padding.data, 2))}};
  size_t count = 1;
  while (count < MAX_CHUNKS && take_chunk(&input, &chunks[count])) count++;
  xrt_bytes file = riegeli_file(chunks, count);
  /* What is left over cuts the file short. */
  if (input.size) file.size -= XRT_MIN(input.data[0], file.size - 1);

  xrt_arena arena = {0};
  xrt_expansion expansion = {&arena, EXPANSION_LIMIT, EXPANSION_LIMIT};
  xrt_split_proto proto;
  xrt_error error;
  xrt_status status = xrt_split_proto_read(file, &expansion, &proto, &error);
  if (status == XRT_OK) {
    for (size_t i = 0; i < proto.parts.count; i++)
      fuzz_touch(proto.parts.items[i].data, proto.parts.items[i].size);
    for (size_t i = 0; i < XRT_SPLIT_FIELD_LIMIT; i++) fuzz_touch(proto.fields[i].data, proto.fields[i].size);
  } else {
    fuzz_check_refusal(status, &error);
  }
  xrt_arena_free(&arena);
}

void fuzz_seeds(void) {
  static const codec codecs[] = {CODEC_NONE, CODEC_BROTLI, CODEC_SNAPPY, CODEC_ZSTD};
  split_piece first = overriding(4, noise(40)), second = merged(zeros(100));
  xrt_bytes manifest =
      JOIN(bytes_field(1, LITERAL("name")), bytes_field(2, first.entry), bytes_field(2, second.entry));
  xrt_bytes records[] = {manifest, first.record, second.record};
  for (size_t i = 0; i < XRT_COUNT(codecs); i++) {
    chunk content = records_chunk(codecs[i], records, XRT_COUNT(records));
    xrt_bytes described = JOIN(varint(content.type), varint(content.record_count),
                               varint(content.decoded_size), varint(content.data.size), content.data);
    fuzz_add_seed(JOIN(zeros(2), described));
    fuzz_add_seed(JOIN(little_endian(RIEGELI_BLOCK_BYTES - 160, 2), described));
  }
}
