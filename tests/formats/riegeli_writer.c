#include "tests/formats/riegeli_writer.h"

#include <highwayhash/c_bindings.h>

enum { BLOCK_HEADER_BYTES = 24, CHUNK_HEADER_BYTES = 40 };

static xrt_bytes hash(xrt_bytes bytes) {
  _Alignas(32) HHKey key;
  memcpy(key, "Riegeli/records\nRiegeli/records\n", sizeof key);
  return little_endian(HighwayHash64(key, (const char *)bytes.data, bytes.size), 8);
}

static xrt_bytes hashed(xrt_bytes bytes) {
  return JOIN(hash(bytes), bytes);
}

static xrt_bytes compressed_block(codec kind, xrt_bytes bytes) {
  return kind == CODEC_NONE ? bytes : JOIN(varint(bytes.size), compressed(kind, bytes));
}

chunk records_chunk(codec kind, const xrt_bytes *records, size_t count) {
  xrt_bytes *each_size = (xrt_bytes *)bytes_allocate(count * sizeof *each_size);
  for (size_t i = 0; i < count; i++) each_size[i] = varint(records[i].size);
  xrt_bytes sizes = compressed_block(kind, join(each_size, count)), values = join(records, count);
  return (chunk){'r', count, values.size,
                 JOIN(little_endian(kind, 1), varint(sizes.size), sizes, compressed_block(kind, values))};
}

static size_t chunk_end(size_t start, const chunk *content) {
  size_t size = CHUNK_HEADER_BYTES + content->data.size, usable = RIEGELI_BLOCK_BYTES - BLOCK_HEADER_BYTES;
  size_t block_headers = (size + (start + usable - 1) % RIEGELI_BLOCK_BYTES) / usable;
  size_t end = XRT_MAX(start + size + block_headers * BLOCK_HEADER_BYTES, start + content->record_count);
  size_t offset = end % RIEGELI_BLOCK_BYTES;
  return offset && offset <= BLOCK_HEADER_BYTES ? end - offset + BLOCK_HEADER_BYTES + 1 : end;
}

static xrt_bytes lay_out(size_t start, const chunk *content) {
  xrt_bytes header =
      JOIN(little_endian(content->data.size, 8), hash(content->data), little_endian(content->type, 1),
           little_endian(content->record_count, 7), little_endian(content->decoded_size, 8));
  xrt_bytes bytes = JOIN(hashed(header), content->data);
  size_t size = chunk_end(start, content) - start;
  uint8_t *data = bytes_allocate(size);
  for (size_t at = 0, taken = 0; at < size;) {
    if ((start + at) % RIEGELI_BLOCK_BYTES == 0) {
      memcpy(data + at, hashed(JOIN(little_endian(at, 8), little_endian(size - at, 8))).data,
             BLOCK_HEADER_BYTES);
      at += BLOCK_HEADER_BYTES;
    }
    size_t room = RIEGELI_BLOCK_BYTES - (start + at) % RIEGELI_BLOCK_BYTES;
    size_t piece = XRT_MIN(room, bytes.size - taken);
    memcpy(data + at, bytes.data + taken, piece);
    taken += piece;
    at += room;
  }
  return (xrt_bytes){data, size};
}

xrt_bytes riegeli_file(const chunk *chunks, size_t count) {
  xrt_bytes file = lay_out(0, &(chunk){.type = 's', .data = LITERAL("")});
  for (size_t i = 0; i < count; i++) file = JOIN(file, lay_out(file.size, &chunks[i]));
  return file;
}

split_piece merged(xrt_bytes message) {
  return (split_piece){bytes_field(2, LITERAL("")), message};
}

split_piece overriding(uint32_t field, xrt_bytes value) {
  return (split_piece){bytes_field(3, bytes_field(1, number_field(1, field))), value};
}

xrt_bytes split_proto(codec kind, const char *message_name, const split_piece *pieces, size_t count) {
  chunk *chunks = (chunk *)bytes_allocate((count + 1) * sizeof *chunks);
  xrt_bytes manifest = bytes_field(1, xrt_bytes_of(message_name));
  for (size_t i = 0; i < count; i++) {
    manifest = JOIN(manifest, bytes_field(2, pieces[i].entry));
    chunks[i + 1] = records_chunk(kind, &pieces[i].record, 1);
  }
  chunks[0] = records_chunk(kind, &manifest, 1);
  return riegeli_file(chunks, count + 1);
}
