/* Views of bytes that something else owns, and arithmetic on sizes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
  const uint8_t *data;
  size_t size;
} xrt_bytes;

#define XRT_COUNT(array) (sizeof(array) / sizeof *(array))
#define XRT_MIN(a, b) ((a) < (b) ? (a) : (b))
#define XRT_MAX(a, b) ((a) > (b) ? (a) : (b))

/* The arguments for "%.*s", cut short enough to leave room for the rest of a message. */
#define XRT_BYTES_ARGS(bytes) (int)XRT_MIN((bytes).size, 120), (bytes).size ? (const char *)(bytes).data : ""

static inline bool xrt_bytes_equal(xrt_bytes a, xrt_bytes b) {
  return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline xrt_bytes xrt_bytes_of(const char *text) {
  return (xrt_bytes){(const uint8_t *)text, strlen(text)};
}

static inline bool xrt_bytes_are(xrt_bytes bytes, const char *text) {
  return xrt_bytes_equal(bytes, xrt_bytes_of(text));
}

static inline uint64_t xrt_align_up(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}
