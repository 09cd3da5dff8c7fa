/* XXH3, compiled in, so that libxrt needs no further library. */
#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>
