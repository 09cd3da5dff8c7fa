/* Building files in memory. Results last until bytes_release. */
#pragma once

#include "runtime/base/arena.h"

#define LITERAL(text) ((xrt_bytes){(const uint8_t *)(text), sizeof(text) - 1})
#define JOIN(...) join((xrt_bytes[]){__VA_ARGS__}, sizeof((xrt_bytes[]){__VA_ARGS__}) / sizeof(xrt_bytes))

/* The first four are Riegeli's. */
typedef enum { CODEC_NONE = 0, CODEC_BROTLI = 'b', CODEC_SNAPPY = 's', CODEC_ZSTD = 'z', CODEC_ZLIB } codec;

extern xrt_arena bytes_arena;
uint8_t *bytes_allocate(size_t size);
void bytes_release(void);

xrt_bytes join(const xrt_bytes *pieces, size_t count);
xrt_bytes zeros(size_t size);
/* Bytes that do not compress. */
xrt_bytes noise(size_t size);
xrt_bytes first_bytes(xrt_bytes bytes, size_t size);
xrt_bytes with_bit_flipped(xrt_bytes bytes, size_t position);
xrt_bytes little_endian(uint64_t value, size_t size);
xrt_bytes compressed(codec kind, xrt_bytes bytes);
xrt_bytes file_content(const char *path);

/* Protobuf. */
xrt_bytes varint(uint64_t value);
xrt_bytes number_field(uint32_t number, uint64_t value);
xrt_bytes bytes_field(uint32_t number, xrt_bytes value);

/* The path of a file in memory with this content, until the next call. */
const char *path_with(xrt_bytes content);
