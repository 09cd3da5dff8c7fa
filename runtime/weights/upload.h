/* Moves weights from their files into a block of memory, as the executable wants them. */
#pragma once

#include "runtime/weights/weights.h"

typedef struct {
  const xrt_weight *weight;
  size_t offset;
  bool verifies; /* Set by the upload: the array is compared with its checksum. */
} xrt_upload_item;

typedef struct {
  const xrt_executable_options *options;
  uint32_t rank;
  const CUdeviceptr *addresses; /* The block's, by xrt_memory. */
  const size_t *sizes;
  xrt_upload_item *items; /* By rising offset, within each kind of memory. */
  size_t count;
} xrt_upload;

/* What uploads pass through. These calls need the device to be current. Destroy it even if making it fails.
 */
typedef struct xrt_stages xrt_stages;
xrt_status xrt_stages_create(xrt_device *device, xrt_stages **out_stages, xrt_error *error);
void xrt_stages_destroy(xrt_stages *stages);

/* Returns when everything has arrived. */
xrt_status xrt_upload_run(const xrt_upload *upload, xrt_stages *stages, xrt_error *error);
