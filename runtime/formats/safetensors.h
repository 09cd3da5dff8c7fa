/* A safetensors file whose header has been read, and whose arrays are still on disk. */
#pragma once

#include <stdatomic.h>

#include "runtime/base/arena.h"
#include "runtime/base/file.h"

typedef struct {
  xrt_array array; /* First, so that its address finds the rest. It has no data until the file is loaded. */
  const xrt_safetensors *owner;
  size_t offset; /* In the file. */
  bool has_checksum;
  uint64_t checksum;       /* XXH3-64 of its bytes. */
  atomic_bool is_verified; /* So that each rank need not read all of it. */
} xrt_stored_array;

struct xrt_safetensors {
  xrt_file file;
  const char *path;
  const char *id;       /* What export wrote as "xrt.id", or NULL. */
  bool has_only_shapes; /* Export had no values for it. */
  xrt_bytes content;
  xrt_arena arena;
  xrt_stored_array *arrays;
  size_t count;
};

/* Like xrt_safetensors_load, but the file stays open and only its header is read. */
xrt_status xrt_safetensors_open(const char *path, xrt_safetensors **out_file, xrt_error *error);

static inline xrt_stored_array *xrt_stored_array_of(const xrt_array *array) {
  return (xrt_stored_array *)array;
}

/* Fails unless `checksum` is that which the array was saved with. */
xrt_status xrt_stored_array_verify(const xrt_stored_array *stored, uint64_t checksum, xrt_error *error);
