/* Takes an executable out of the wrappers that JAX, IFRT and PJRT put around it. */
#pragma once

#include "runtime/base/arena.h"

/* A GpuExecutableProto, in pieces that are never joined because their total can pass 2 GiB. */
typedef struct {
  const xrt_bytes *parts; /* Encoded messages, to be merged in order. */
  size_t part_count;
  xrt_bytes asm_text; /* Fields 3 and 4, if they were stored apart. */
  xrt_bytes binary;
  /* Evidence of the release that wrote the file. */
  bool has_ifrt_header;
  bool has_pjrt_wrapper;
} xrt_container;

/* The views point into `file` or into the arena. Anything that is not an XLA:GPU executable is refused with
 * a message that says what it is. */
xrt_status xrt_unwrap(xrt_bytes file, xrt_arena *arena, xrt_container *out_container, xrt_error *error);

/* Reads a file that should hold an executable. Release the bytes with xrt_file_free. */
xrt_status xrt_executable_file_read(const char *path, xrt_bytes *out_bytes, xrt_error *error);
