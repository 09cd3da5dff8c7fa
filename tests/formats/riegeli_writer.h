/* Writes Riegeli files and XLA's split protos, from the format's specification. */
#pragma once

#include "tests/formats/bytes.h"

enum { RIEGELI_BLOCK_BYTES = 1 << 16, RIEGELI_SIGNATURE_BYTES = 64 };

typedef struct {
  uint8_t type;
  uint64_t record_count, decoded_size;
  xrt_bytes data;
} chunk;

chunk records_chunk(codec kind, const xrt_bytes *records, size_t count);
/* The signature and these chunks, with right hashes whatever they hold. */
xrt_bytes riegeli_file(const chunk *chunks, size_t count);

typedef struct {
  xrt_bytes entry; /* In the manifest. */
  xrt_bytes record;
} split_piece;

split_piece merged(xrt_bytes message);
split_piece overriding(uint32_t field, xrt_bytes value);
/* With a chunk for each record. */
xrt_bytes split_proto(codec kind, const char *message_name, const split_piece *pieces, size_t count);
