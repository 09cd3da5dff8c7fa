/* A file's bytes in memory. */
#pragma once

#include "runtime/base/bytes.h"
#include "runtime/base/error.h"

/* Maps a regular file read-only. An empty file gives an empty view. Messages do not repeat the path. */
xrt_status xrt_file_map(const char *path, xrt_bytes *out_bytes, xrt_error *error);
void xrt_file_unmap(xrt_bytes bytes);
