/* Moves weights from their files into a block of memory, as the executable wants them. */
#pragma once

#include "runtime/weights/weights.h"

typedef struct {
  const xrt_weight *weight;
  size_t offset;
} xrt_upload_item;

typedef struct {
  const xrt_executable_options *options;
  uint32_t rank;
  const CUdeviceptr *addresses; /* The block's, by xrt_memory. */
  const size_t *sizes;
  xrt_upload_item *items; /* By rising offset, within each kind of memory. */
  size_t count;
} xrt_upload;

/* With the device current. Returns when everything has arrived. */
xrt_status xrt_upload_run(const xrt_upload *upload, xrt_device *device, xrt_error *error);
