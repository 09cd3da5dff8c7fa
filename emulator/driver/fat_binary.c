/* An image comes with no length, so the sizes in its headers are trusted. */
#include "emulator/driver/fat_binary.h"

#include <zstd.h>

#define MAGIC "\x50\xed\x55\xba"
#define KIND_PTX 1
#define COMPRESSED_WITH_LZ4 0x2000
#define COMPRESSED_WITH_ZSTD 0x8000

typedef struct {
  uint32_t magic;
  uint16_t version;
  uint16_t header_bytes;
  uint64_t entries_bytes;
} file_header;

typedef struct {
  uint16_t kind;
  uint16_t version;
  uint32_t header_bytes;
  uint64_t payload_bytes;
  uint32_t compressed_bytes;
  uint32_t unread[2];
  uint32_t architecture;
  uint32_t name[2];
  uint64_t flags;
  uint64_t reserved;
  uint64_t text_bytes;
} entry_header;

static CUresult unpack(const entry_header *entry, const char *payload, char **out_text) {
  const bool compressed = entry->flags & COMPRESSED_WITH_ZSTD;
  const size_t size = compressed ? entry->text_bytes : entry->payload_bytes;
  char *text = *out_text = calloc(size + 1, 1);
  if (!text) return fail_host_memory();
  if (!compressed) {
    memcpy(text, payload, size);
  } else if (ZSTD_isError(ZSTD_decompress(text, size, payload, entry->compressed_bytes))) {
    return emu_fail(CUDA_ERROR_INVALID_IMAGE, "the PTX of a fat binary cannot be decompressed");
  }
  return CUDA_SUCCESS;
}

bool is_fat_binary(const void *image) {
  return strncmp(image, MAGIC, strlen(MAGIC)) == 0;
}

CUresult fat_binary_read_ptx(const void *image, char **out_text) {
  *out_text = NULL;
  file_header file;
  memcpy(&file, image, sizeof file);
  const char *next = (const char *)image + file.header_bytes;
  bool fits = false;
  for (const char *end = next + file.entries_bytes; next < end;) {
    entry_header entry;
    memcpy(&entry, next, sizeof entry);
    next += entry.header_bytes;
    const bool is_ptx = entry.kind == KIND_PTX;
    fits |= entry.architecture <= settings.capability &&
            (is_ptx || entry.architecture / 10 == settings.capability / 10);
    if (is_ptx && !*out_text && !(entry.flags & COMPRESSED_WITH_LZ4)) TRY(unpack(&entry, next, out_text));
    next += entry.payload_bytes;
  }
  if (fits && *out_text) return CUDA_SUCCESS;
  return emu_fail(CUDA_ERROR_NO_BINARY_FOR_GPU, "the fat binary has no %s",
                  fits ? "PTX that is plain or compressed with zstd" : "code for this device");
}
