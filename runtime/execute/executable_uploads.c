#include "runtime/execute/executable_uploads.h"

static void report(const xrt_uploader *uploader, size_t done) {
  const xrt_executable_options *options = &uploader->executable->options;
  if (options->progress) options->progress(options->progress_user, done, uploader->total);
}

static void relay(void *user, size_t done, size_t total) {
  const xrt_uploader *uploader = user;
  if (uploader->done + done < uploader->total) report(uploader, uploader->done + done);
}

xrt_status xrt_uploader_run(xrt_uploader *uploader, xrt_upload_item *items, size_t count,
                            const CUdeviceptr *addresses, xrt_error *error) {
  xrt_executable_options options = uploader->executable->options;
  options.progress = relay;
  options.progress_user = uploader;
  size_t sizes[] = {[XRT_MEMORY_DEVICE] = 0, [XRT_MEMORY_PINNED_HOST] = 0};
  for (size_t i = 0; i < count; i++) {
    const xrt_tensor_info *part = items[i].weight->sharding->part;
    sizes[part->memory] += xrt_align_up(part->size, XRT_FULL_ALIGNMENT);
  }
  xrt_upload upload = {.options = &options,
                       .rank = xrt_executable_rank(uploader->executable),
                       .addresses = addresses,
                       .sizes = sizes,
                       .items = items,
                       .count = count};
  if (!uploader->stages)
    XRT_TRY(xrt_stages_create(uploader->executable->scope.device, &uploader->stages, error));
  XRT_TRY(xrt_upload_run(&upload, uploader->stages, error));
  uploader->done += sizes[XRT_MEMORY_DEVICE];
  return XRT_OK;
}

xrt_status xrt_uploader_close(xrt_uploader *uploader, xrt_status status) {
  if (status == XRT_OK && uploader->stages) report(uploader, uploader->total);
  xrt_stages_destroy(uploader->stages);
  return status;
}
