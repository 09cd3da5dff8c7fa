#include "runtime/formats/riegeli.h"

#include <brotli/decode.h>
#include <highwayhash/c_bindings.h>
#include <snappy-c.h>
#include <stdlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "runtime/base/pages.h"
#include "runtime/formats/damage.h"
#include "runtime/formats/wire.h"

enum { BLOCK_BYTES = 1 << 16, BLOCK_HEADER_BYTES = 24, CHUNK_HEADER_BYTES = 40, HASH_BYTES = 8 };
enum { MAX_RECORDS = 1 << 20, USUAL_RATIO = 16 };
enum { RECORDS_CHUNK = 'r', TRANSPOSED_CHUNK = 't' };
enum { UNCOMPRESSED = 0, BROTLI = 'b', SNAPPY = 's', ZSTD = 'z' };

typedef struct {
  xrt_bytes file;
  size_t position;
  xrt_expansion *expansion;
  xrt_records *records;
} reader;

typedef struct {
  uint64_t data_size, data_hash, record_count, decoded_size;
  uint8_t type;
} chunk_header;

bool xrt_riegeli_matches(xrt_bytes bytes) {
  return xrt_bytes_start_with(bytes, "\x83\xaf\x70\xd1\x0d\x88\x4a\x3f");
}

uint64_t xrt_riegeli_hash(xrt_bytes bytes) {
  /* "Riegeli/records\n", twice. */
  static const HHKey key __attribute__((aligned(32))) = {0x2f696c6567656952, 0x0a7364726f636572,
                                                         0x2f696c6567656952, 0x0a7364726f636572};
  return HighwayHash64(key, (const char *)bytes.data, bytes.size);
}

/* Both kinds of header begin with the hash of their other bytes. */
static bool is_header_intact(const uint8_t *header, size_t size) {
  xrt_bytes hashed = {header + HASH_BYTES, size - HASH_BYTES};
  return xrt_little_endian(header, HASH_BYTES) == xrt_riegeli_hash(hashed);
}

/* Steps over the block headers, which can fall anywhere. With no destination the bytes are skipped. */
static xrt_status read_bytes(reader *in, uint8_t *destination, size_t size, xrt_error *error) {
  for (size_t done = 0; done < size;) {
    if (in->position % BLOCK_BYTES == 0) {
      if (in->file.size - in->position < BLOCK_HEADER_BYTES)
        return xrt_fail_truncated(error, "a Riegeli block");
      if (!is_header_intact(in->file.data + in->position, BLOCK_HEADER_BYTES)) {
        return xrt_fail_damaged(error, "the Riegeli block header at byte %zu fails its hash", in->position);
      }
      in->position += BLOCK_HEADER_BYTES;
    }
    size_t piece = XRT_MIN(size - done, BLOCK_BYTES - in->position % BLOCK_BYTES);
    if (piece > in->file.size - in->position) return xrt_fail_truncated(error, "a Riegeli chunk");
    if (destination) memcpy(destination + done, in->file.data + in->position, piece);
    in->position += piece;
    done += piece;
  }
  return XRT_OK;
}

static xrt_status read_chunk_header(reader *in, chunk_header *out_header, xrt_error *error) {
  size_t start = in->position;
  uint8_t raw[CHUNK_HEADER_BYTES];
  XRT_TRY(read_bytes(in, raw, sizeof raw, error));
  if (!is_header_intact(raw, sizeof raw)) {
    return xrt_fail_damaged(error, "the Riegeli chunk header at byte %zu fails its hash", start);
  }
  *out_header = (chunk_header){.data_size = xrt_little_endian(raw + 8, 8),
                               .data_hash = xrt_little_endian(raw + 16, 8),
                               .type = raw[24],
                               .record_count = xrt_little_endian(raw + 25, 7),
                               .decoded_size = xrt_little_endian(raw + 32, 8)};
  if (out_header->data_size > in->file.size - in->position)
    return xrt_fail_truncated(error, "a Riegeli chunk");
  if (out_header->record_count > MAX_RECORDS - in->records->count) {
    return xrt_fail(error, XRT_MALFORMED, "the file has more than the limit of %d Riegeli records",
                    MAX_RECORDS);
  }
  return XRT_OK;
}

static xrt_status decode_brotli(xrt_bytes input, uint8_t *output, size_t size) {
  BrotliDecoderState *decoder = BrotliDecoderCreateInstance(NULL, NULL, NULL);
  if (!decoder) return XRT_OUT_OF_MEMORY;
  BrotliDecoderResult result =
      BrotliDecoderDecompressStream(decoder, &input.size, &input.data, &size, &output, NULL);
  BrotliDecoderErrorCode code = BrotliDecoderGetErrorCode(decoder);
  BrotliDecoderDestroyInstance(decoder);
  if (result == BROTLI_DECODER_RESULT_SUCCESS && size == 0) return XRT_OK;
  bool is_allocation =
      code <= BROTLI_DECODER_ERROR_ALLOC_CONTEXT_MODES && code >= BROTLI_DECODER_ERROR_ALLOC_BLOCK_TYPE_TREES;
  return is_allocation ? XRT_OUT_OF_MEMORY : XRT_MALFORMED;
}

static xrt_status decode_snappy(xrt_bytes input, uint8_t *output, size_t size) {
  size_t written = size;
  snappy_status result = snappy_uncompress((const char *)input.data, input.size, (char *)output, &written);
  return result == SNAPPY_OK && written == size ? XRT_OK : XRT_MALFORMED;
}

static xrt_status decode_zstd(xrt_bytes input, uint8_t *output, size_t size) {
  size_t written = ZSTD_decompress(output, size, input.data, input.size);
  if (ZSTD_getErrorCode(written) == ZSTD_error_memory_allocation) return XRT_OUT_OF_MEMORY;
  return written == size ? XRT_OK : XRT_MALFORMED;
}

/* Replaces a block, which starts with its decoded size, by its content. */
static xrt_status decompress(uint8_t codec, xrt_bytes *block, xrt_expansion *expansion, xrt_error *error) {
  if (codec == UNCOMPRESSED) return XRT_OK;
  if (codec != BROTLI && codec != SNAPPY && codec != ZSTD) {
    return xrt_fail(error, XRT_UNSUPPORTED, "Riegeli compression 0x%02x is unknown; update xrt", codec);
  }
  uint64_t size;
  uint8_t *content;
  if (!xrt_wire_take_varint(block, &size)) return xrt_fail_damaged(error, "a Riegeli block has no size");
  XRT_TRY(xrt_expansion_allocate(expansion, size, &content, error));
  /* The size is only a claim until the block has been decoded. */
  xrt_pages_take(content, XRT_MIN(size, USUAL_RATIO * block->size));
  xrt_status status = codec == SNAPPY   ? decode_snappy(*block, content, size)
                      : codec == BROTLI ? decode_brotli(*block, content, size)
                                        : decode_zstd(*block, content, size);
  if (status == XRT_OUT_OF_MEMORY) return xrt_fail_memory(error);
  if (status != XRT_OK) return xrt_fail_damaged(error, "a Riegeli chunk does not decompress");
  *block = (xrt_bytes){content, size};
  return XRT_OK;
}

static xrt_status split_records(reader *in, uint64_t count, xrt_bytes sizes, xrt_bytes values,
                                xrt_error *error) {
  xrt_records *records = in->records;
  for (; count; count--) {
    uint64_t size;
    xrt_bytes record;
    if (!xrt_wire_take_varint(&sizes, &size) || !xrt_wire_take(&values, size, &record)) break;
    xrt_bytes *added = XRT_APPEND(in->expansion->arena, records->items, records->count);
    if (!added) return xrt_fail_memory(error);
    *added = record;
  }
  if (count || sizes.size || values.size)
    return xrt_fail_damaged(error, "Riegeli record sizes do not add up");
  return XRT_OK;
}

/* `is_temporary` says that the records must not point into `data`. */
static xrt_status decode_chunk(reader *in, const chunk_header *header, xrt_bytes data, bool is_temporary,
                               xrt_error *error) {
  if (xrt_riegeli_hash(data) != header->data_hash) {
    return xrt_fail_damaged(error, "the Riegeli chunk that ends at byte %zu fails its hash", in->position);
  }
  if (header->type == TRANSPOSED_CHUNK) {
    return xrt_fail(error, XRT_UNSUPPORTED,
                    "this Riegeli file is transposed, which XLA's executables are not");
  }
  if (header->type != RECORDS_CHUNK) {
    if (!header->record_count) return XRT_OK;
    return xrt_fail(error, XRT_UNSUPPORTED, "Riegeli chunk type 0x%02x is unknown; update xrt", header->type);
  }
  xrt_bytes codec, sizes;
  uint64_t sizes_size;
  if (!xrt_wire_take(&data, 1, &codec) || !xrt_wire_take_varint(&data, &sizes_size) ||
      !xrt_wire_take(&data, sizes_size, &sizes)) {
    return xrt_fail_damaged(error, "a Riegeli chunk has no record sizes");
  }
  XRT_TRY(decompress(codec.data[0], &sizes, in->expansion, error));
  XRT_TRY(decompress(codec.data[0], &data, in->expansion, error));
  if (data.size != header->decoded_size) return xrt_fail_damaged(error, "a Riegeli chunk has the wrong size");
  if (is_temporary && codec.data[0] == UNCOMPRESSED) {
    uint8_t *copy;
    XRT_TRY(xrt_expansion_allocate(in->expansion, data.size, &copy, error));
    data.data = memcpy(copy, data.data, data.size);
  }
  return split_records(in, header->record_count, sizes, data, error);
}

static xrt_status read_chunk_data(reader *in, const chunk_header *header, xrt_error *error) {
  size_t size = header->data_size;
  if (size <= xrt_align_up(in->position, BLOCK_BYTES) - in->position) {
    in->position += size;
    return decode_chunk(in, header, (xrt_bytes){in->file.data + in->position - size, size}, false, error);
  }
  uint8_t *joined = malloc(size);
  if (!joined) return xrt_fail_memory(error);
  xrt_pages_take(joined, size);
  xrt_status status = read_bytes(in, joined, size, error);
  if (status == XRT_OK) status = decode_chunk(in, header, (xrt_bytes){joined, size}, true, error);
  free(joined);
  return status;
}

xrt_status xrt_riegeli_read(xrt_bytes bytes, xrt_expansion *expansion, xrt_records *out_records,
                            xrt_error *error) {
  *out_records = (xrt_records){0};
  reader in = {.file = bytes, .expansion = expansion, .records = out_records};
  while (in.position < bytes.size) {
    size_t start = in.position;
    chunk_header header;
    XRT_TRY(read_chunk_header(&in, &header, error));
    XRT_TRY(read_chunk_data(&in, &header, error));
    /* A chunk is padded to a byte for each record. */
    while (in.position < start + header.record_count) XRT_TRY(read_bytes(&in, NULL, 1, error));
  }
  return XRT_OK;
}
