/* Just enough of a cubin's ELF structure. */
#pragma once

#include "runtime/base/bytes.h"
#include "runtime/base/error.h"

/* The driver takes no length, so it would read past the end of an image whose tables point there. */
xrt_status xrt_cubin_check(xrt_bytes cubin, xrt_error *error);

/* The PTX that ptxas keeps in a checked cubin that has line information, with NUL for each line end. */
xrt_bytes xrt_cubin_find_ptx(xrt_bytes cubin);
