/* Refusing wrong buffers before anything is launched. */
#pragma once

#include "runtime/device/addresses.h"

/* Size, alignment, kind of memory, and that the device can address all of it. `role` is "input", "output" or
 * "scratch". */
xrt_status xrt_check_buffer(const xrt_device *device, const char *role, const xrt_tensor_info *tensor,
                            xrt_buffer buffer, xrt_error *error);

typedef struct {
  uintptr_t begin, end;
  size_t tensor; /* The program's tensor count for the scratch memory. */
} xrt_range;

/* The same for a whole request, and overlaps. `known` holds buffers that passed before, or is NULL.
 * `ranges` is room for two more than there are outputs. */
xrt_status xrt_check_request(const xrt_context *context, const xrt_buffer *buffers, const xrt_buffer *known,
                             xrt_range *ranges, xrt_error *error);
