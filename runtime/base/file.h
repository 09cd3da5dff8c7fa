/* Reading files. None is ever mapped, since a mapped file that shrinks ends the process with SIGBUS.
 * Messages do not repeat the path. */
#pragma once

#include <sys/stat.h>

#include "runtime/base/bytes.h"
#include "runtime/base/error.h"

/* An open regular file. A zeroed one is closed. */
typedef struct {
  bool is_open;
  int descriptor;
  size_t size;
  struct stat opened; /* As it was then. */
} xrt_file;

xrt_status xrt_file_open(const char *path, xrt_file *out_file, xrt_error *error);
void xrt_file_close(xrt_file *file);

/* Reads exactly `size` bytes. Any thread may. */
xrt_status xrt_file_read_at(const xrt_file *file, size_t offset, void *out_data, size_t size,
                            xrt_error *error);
/* Fails if the file has been written to since it was opened. */
xrt_status xrt_file_check_unchanged(const xrt_file *file, xrt_error *error);
/* Whether the path still leads to this file. */
bool xrt_file_is_at(const xrt_file *file, const char *path);

/* The whole file, to be released with xrt_file_free. An empty file gives an empty view. */
xrt_status xrt_file_read_all(const xrt_file *file, xrt_bytes *out_bytes, xrt_error *error);
xrt_status xrt_file_read(const char *path, xrt_bytes *out_bytes, xrt_error *error);
void xrt_file_free(xrt_bytes bytes);
