/* An entry of JAX's persistent compilation cache: a zstd or zlib stream. */
#pragma once

#include "runtime/formats/expansion.h"

bool xrt_cache_entry_matches(xrt_bytes bytes);
/* Gives only the first few kilobytes if `is_wanted` rejects those. */
xrt_status xrt_cache_entry_open(xrt_bytes bytes, bool (*is_wanted)(xrt_bytes head), xrt_expansion *expansion,
                                xrt_bytes *out_content, xrt_error *error);
