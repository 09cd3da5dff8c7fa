#include "tests/formats/bytes.h"

#include <brotli/encode.h>
#include <snappy-c.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "runtime/base/file.h"

xrt_arena bytes_arena;

static void require(bool condition, const char *what) {
  if (condition) return;
  (void)fprintf(stderr, "the test cannot %s\n", what);
  abort();
}

uint8_t *bytes_allocate(size_t size) {
  uint8_t *data = xrt_arena_allocate(&bytes_arena, size, 1);
  require(data, "allocate");
  return data;
}

void bytes_release(void) {
  xrt_arena_free(&bytes_arena);
  bytes_arena = (xrt_arena){0};
}

xrt_bytes join(const xrt_bytes *pieces, size_t count) {
  size_t size = 0;
  for (size_t i = 0; i < count; i++) size += pieces[i].size;
  uint8_t *data = bytes_allocate(size), *next = data;
  for (size_t i = 0; i < count; i++) {
    if (pieces[i].size) next = mempcpy(next, pieces[i].data, pieces[i].size);
  }
  return (xrt_bytes){data, size};
}

xrt_bytes zeros(size_t size) {
  return (xrt_bytes){bytes_allocate(size), size};
}

xrt_bytes noise(size_t size) {
  uint8_t *data = bytes_allocate(size);
  unsigned state = 1;
  for (size_t i = 0; i < size; i++) data[i] = (uint8_t)((state = state * 1664525 + 1013904223) >> 24);
  return (xrt_bytes){data, size};
}

xrt_bytes first_bytes(xrt_bytes bytes, size_t size) {
  return (xrt_bytes){bytes.data, XRT_MIN(size, bytes.size)};
}

xrt_bytes with_bit_flipped(xrt_bytes bytes, size_t position) {
  uint8_t *data = memcpy(bytes_allocate(bytes.size), bytes.data, bytes.size);
  data[position] ^= 0x10;
  return (xrt_bytes){data, bytes.size};
}

xrt_bytes little_endian(uint64_t value, size_t size) {
  uint8_t *data = bytes_allocate(size);
  for (size_t i = 0; i < size; i++) data[i] = (uint8_t)(value >> 8 * i);
  return (xrt_bytes){data, size};
}

xrt_bytes compressed(codec kind, xrt_bytes bytes) {
  if (kind == CODEC_NONE) return bytes;
  size_t size = snappy_max_compressed_length(bytes.size) + 64;
  uint8_t *data = bytes_allocate(size);
  bool is_done;
  if (kind == CODEC_BROTLI) {
    is_done = BrotliEncoderCompress(1, BROTLI_DEFAULT_WINDOW, BROTLI_MODE_GENERIC, bytes.size, bytes.data,
                                    &size, data);
  } else if (kind == CODEC_SNAPPY) {
    is_done = snappy_compress((const char *)bytes.data, bytes.size, (char *)data, &size) == SNAPPY_OK;
  } else if (kind == CODEC_ZSTD) {
    size = ZSTD_compress(data, size, bytes.data, bytes.size, 1);
    is_done = !ZSTD_isError(size);
  } else {
    is_done = compress(data, &size, bytes.data, bytes.size) == Z_OK;
  }
  require(is_done, "compress");
  return (xrt_bytes){data, size};
}

xrt_bytes file_content(const char *path) {
  xrt_bytes mapping;
  xrt_error error;
  require(xrt_file_read(path, &mapping, &error) == XRT_OK, "read a file");
  xrt_bytes content = JOIN(mapping);
  xrt_file_free(mapping);
  return content;
}

xrt_bytes varint(uint64_t value) {
  uint8_t *data = bytes_allocate(10);
  size_t size = 0;
  for (; value >= 0x80; value >>= 7) data[size++] = (uint8_t)(value | 0x80);
  data[size++] = (uint8_t)value;
  return (xrt_bytes){data, size};
}

xrt_bytes number_field(uint32_t number, uint64_t value) {
  return JOIN(varint((uint64_t)number << 3), varint(value));
}

xrt_bytes bytes_field(uint32_t number, xrt_bytes value) {
  return JOIN(varint((uint64_t)number << 3 | 2), varint(value.size), value);
}

const char *path_with(xrt_bytes content) {
  static int descriptor = -1;
  static char path[32];
  if (descriptor >= 0) (void)close(descriptor);
  descriptor = memfd_create("content", MFD_CLOEXEC);
  require(write(descriptor, content.data, content.size) == (ssize_t)content.size, "write a file");
  (void)snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
  return path;
}
