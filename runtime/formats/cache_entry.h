/* An entry of JAX's persistent compilation cache: a zstd or zlib stream. */
#pragma once

#include "runtime/formats/expansion.h"

bool xrt_cache_entry_matches(xrt_bytes bytes);
xrt_status xrt_cache_entry_open(xrt_bytes bytes, xrt_expansion *expansion, xrt_bytes *out_content,
                                xrt_error *error);
