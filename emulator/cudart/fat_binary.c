/* Finds the PTX in a fat binary. It is part of the running program, so its sizes are trusted. */
#include <fatbinary_section.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#include "emulator/cudart/cudart.h"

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
  uint32_t unread[5];
  uint64_t flags;
  uint64_t reserved;
  uint64_t text_bytes;
} entry_header;

static CUresult unpack(const entry_header *entry, const char *payload, char **out_text) {
  const bool compressed = entry->flags & COMPRESSED_WITH_ZSTD;
  const size_t size = compressed ? entry->text_bytes : entry->payload_bytes;
  char *text = *out_text = calloc(size + 1, 1);
  if (!text) return emu_fail(CUDA_ERROR_OUT_OF_MEMORY, "the emulator is out of host memory");
  if (!compressed) {
    memcpy(text, payload, size);
  } else if (ZSTD_isError(ZSTD_decompress(text, size, payload, entry->compressed_bytes))) {
    return emu_fail(CUDA_ERROR_INVALID_IMAGE, "the PTX of a fat binary cannot be decompressed");
  }
  return CUDA_SUCCESS;
}

CUresult fat_binary_read_ptx(const void *wrapper, char **out_text) {
  *out_text = NULL;
  const char *next = (const char *)((const __fatBinC_Wrapper_t *)wrapper)->data;
  file_header file;
  memcpy(&file, next, sizeof file);
  next += file.header_bytes;
  for (const char *end = next + file.entries_bytes; next < end;) {
    entry_header entry;
    memcpy(&entry, next, sizeof entry);
    next += entry.header_bytes;
    if (entry.kind == KIND_PTX && !(entry.flags & COMPRESSED_WITH_LZ4)) return unpack(&entry, next, out_text);
    next += entry.payload_bytes;
  }
  return emu_fail(CUDA_ERROR_NO_BINARY_FOR_GPU,
                  "a fat binary has no PTX that is plain or compressed with zstd");
}
