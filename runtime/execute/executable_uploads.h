/* An executable's uploads, whose progress the application sees as that of one. */
#pragma once

#include "runtime/execute/executable.h"
#include "runtime/weights/upload.h"

typedef struct {
  xrt_executable *executable;
  size_t done, total; /* Bytes of device memory. */
  xrt_stages *stages; /* NULL until the first upload. */
} xrt_uploader;

/* `addresses` are those that the items' offsets count from, by xrt_memory. */
xrt_status xrt_uploader_run(xrt_uploader *uploader, xrt_upload_item *items, size_t count,
                            const CUdeviceptr *addresses, xrt_error *error);
/* Reports the end, if anything was uploaded and all went well, and returns that status. */
xrt_status xrt_uploader_close(xrt_uploader *uploader, xrt_status status);
