/* Two pinned buffers take turns, so that reading the file overlaps the copy to the device. */
#include "runtime/weights/upload.h"

#include <stdlib.h>

#include "runtime/base/pages.h"

enum { STAGE_BYTES = 8 << 20 };

typedef struct {
  const xrt_upload *upload;
  xrt_scope scope;
  xrt_error *error;
  CUstream stream;
  CUdeviceptr stages[2];
  CUevent sent[2];
  size_t stage_size, turn;
  size_t start, end; /* The range of the block that the current stage holds. */
} pipeline;

static xrt_status open_pipeline(pipeline *p) {
  p->stage_size = XRT_MIN(p->upload->sizes[XRT_MEMORY_DEVICE], STAGE_BYTES);
  size_t stage_count = p->upload->sizes[XRT_MEMORY_DEVICE] > STAGE_BYTES ? 2 : 1;
  for (size_t i = 0; i < stage_count; i++) {
    XRT_TRY(xrt_scope_allocate(&p->scope, XRT_MEMORY_PINNED_HOST, p->stage_size, &p->stages[i], p->error));
    XRT_TRY(xrt_scope_event(&p->scope, CU_EVENT_DISABLE_TIMING, &p->sent[i], p->error));
  }
  return xrt_scope_stream(&p->scope, &p->stream, p->error);
}

static void report(const pipeline *p, size_t done) {
  const xrt_executable_options *options = p->upload->options;
  if (options->progress) options->progress(options->progress_user, done, p->upload->sizes[XRT_MEMORY_DEVICE]);
}

static xrt_status send_stage(pipeline *p) {
  if (p->end == p->start) return XRT_OK;
  XRT_TRY(XRT_CUDA(p->scope.cuda, p->error, cuMemcpyHtoDAsync,
                   p->upload->addresses[XRT_MEMORY_DEVICE] + p->start, xrt_pointer(p->stages[p->turn]),
                   p->end - p->start, p->stream));
  return XRT_CUDA(p->scope.cuda, p->error, cuEventRecord, p->sent[p->turn], p->stream);
}

static xrt_status change_stage(pipeline *p, size_t start) {
  XRT_TRY(send_stage(p));
  report(p, p->start);
  p->turn ^= 1;
  p->start = p->end = start;
  return XRT_CUDA(p->scope.cuda, p->error, cuEventSynchronize, p->sent[p->turn]);
}

static xrt_status put(pipeline *p, const xrt_upload_item *item, const uint8_t *bytes) {
  const xrt_tensor_info *part = item->weight->sharding->part;
  if (part->memory == XRT_MEMORY_PINNED_HOST) {
    memcpy(xrt_pointer(p->upload->addresses[part->memory] + item->offset), bytes, part->size);
    return XRT_OK;
  }
  for (size_t done = 0; done < part->size;) {
    size_t offset = item->offset + done;
    if (offset - p->start >= p->stage_size) XRT_TRY(change_stage(p, offset));
    size_t size = XRT_MIN(part->size - done, p->start + p->stage_size - offset);
    memcpy(xrt_pointer(p->stages[p->turn] + offset - p->start), bytes + done, size);
    p->end = offset + size;
    done += size;
  }
  return XRT_OK;
}

static xrt_status put_converted(pipeline *p, const xrt_upload_item *item) {
  const xrt_sharding *sharding = item->weight->sharding;
  const xrt_tensor_info *part = sharding->part;
  const void *bytes = item->weight->array->data;
  size_t split_size = sharding->tile_count > 1 ? part->element_count * xrt_type_size(part->type) : 0;
  uint8_t *scratch = malloc(split_size + (part->is_plain ? 0 : part->size));
  if (!scratch) return xrt_fail_memory(p->error);
  xrt_status status = XRT_OK;
  if (split_size) {
    status = xrt_sharding_split(sharding, p->upload->rank, bytes, scratch, p->error);
    bytes = scratch;
  }
  if (status == XRT_OK && !part->is_plain) {
    xrt_tensor_pack(part, bytes, scratch + split_size);
    bytes = scratch + split_size;
  }
  if (status == XRT_OK) status = put(p, item, bytes);
  free(scratch);
  return status;
}

static xrt_status put_all(pipeline *p) {
  for (const xrt_upload_item *item = p->upload->items; item < p->upload->items + p->upload->count; item++) {
    const xrt_sharding *sharding = item->weight->sharding;
    const xrt_array *array = item->weight->array;
    bool is_direct = sharding->tile_count == 1 && sharding->part->is_plain;
    XRT_TRY(is_direct ? put(p, item, array->data) : put_converted(p, item));
    xrt_pages_forget(array->data, array->size);
  }
  return send_stage(p);
}

xrt_status xrt_upload_run(const xrt_upload *upload, xrt_device *device, xrt_error *error) {
  pipeline p = {.upload = upload, .error = error};
  xrt_scope_open(&p.scope, device);
  xrt_status status = open_pipeline(&p);
  if (status == XRT_OK) {
    status = put_all(&p);
    CUresult result = device->cuda.cuStreamSynchronize(p.stream);
    if (status == XRT_OK) status = xrt_driver_check(&device->cuda, result, "cuStreamSynchronize", error);
  }
  xrt_scope_close(&p.scope);
  if (status == XRT_OK) report(&p, upload->sizes[XRT_MEMORY_DEVICE]);
  return status;
}
