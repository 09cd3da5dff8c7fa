/* Two pinned buffers take turns, so that reading the file overlaps the copy to the device. An array is read
 * in blocks, in the file's order, and each block is laid out as the device wants it. So the host's memory
 * does not grow with the array. */
#include "runtime/weights/upload.h"

#include <stdlib.h>

#include "runtime/base/checksum.h"
#include "runtime/formats/safetensors.h"
#include "runtime/weights/blocks.h"

enum { STAGE_BYTES = 8 << 20, MAX_PITCH = INT32_MAX };

typedef struct {
  const xrt_upload *upload;
  xrt_scope scope;
  xrt_error *error;
  CUstream stream;
  CUdeviceptr stages[2];
  CUevent sent[2];
  size_t stage_size, turn, used;
  size_t done;   /* Bytes of device memory. */
  uint8_t *read; /* For a block that must be converted: as it was read, and then before it is packed. */
  size_t read_size;
} pipeline;

static void plan_blocks(const pipeline *p, const xrt_upload_item *item, xrt_blocks *out_blocks) {
  xrt_blocks_start(item->weight->sharding, p->upload->rank, STAGE_BYTES, out_blocks);
}

static bool is_direct(const xrt_upload_item *item) {
  return item->weight->sharding->tile_count == 1 && item->weight->sharding->part->is_plain;
}

static xrt_status open_pipeline(pipeline *p) {
  size_t total = 0, largest = 0;
  for (const xrt_upload_item *item = p->upload->items; item < p->upload->items + p->upload->count; item++) {
    xrt_blocks blocks;
    plan_blocks(p, item, &blocks);
    total += item->weight->sharding->part->size;
    largest = XRT_MAX(largest, blocks.largest_size);
    if (!is_direct(item)) p->read_size = XRT_MAX(p->read_size, blocks.largest_size);
  }
  if (p->read_size && !(p->read = malloc(2 * p->read_size))) return xrt_fail_memory(p->error);
  p->stage_size = XRT_MIN(total, XRT_MAX(largest, STAGE_BYTES));
  for (size_t i = 0; i < (total > p->stage_size ? 2 : 1); i++) {
    XRT_TRY(xrt_scope_allocate(&p->scope, XRT_MEMORY_PINNED_HOST, p->stage_size, &p->stages[i], p->error));
    XRT_TRY(xrt_scope_event(&p->scope, CU_EVENT_DISABLE_TIMING, &p->sent[i], p->error));
  }
  return xrt_scope_stream(&p->scope, &p->stream, p->error);
}

static void report(const pipeline *p, size_t done) {
  const xrt_executable_options *options = p->upload->options;
  if (options->progress) options->progress(options->progress_user, done, p->upload->sizes[XRT_MEMORY_DEVICE]);
}

/* Gives room in a stage, first waiting for the other one to have been sent if this one is full. */
static xrt_status reserve(pipeline *p, size_t size, uint8_t **out_room) {
  if (size > p->stage_size - p->used) {
    XRT_TRY(XRT_CUDA(p->scope.cuda, p->error, cuEventRecord, p->sent[p->turn], p->stream));
    if (p->done < p->upload->sizes[XRT_MEMORY_DEVICE]) report(p, p->done);
    p->turn ^= 1;
    p->used = 0;
    XRT_TRY(XRT_CUDA(p->scope.cuda, p->error, cuEventSynchronize, p->sent[p->turn]));
  }
  *out_room = xrt_pointer(p->stages[p->turn] + p->used);
  p->used += size;
  return XRT_OK;
}

static xrt_status send_runs(pipeline *p, CUdeviceptr to, const uint8_t *from, size_t run,
                            const xrt_axis *axes, size_t count) {
  if (count == 0) return XRT_CUDA(p->scope.cuda, p->error, cuMemcpyHtoDAsync, to, from, run, p->stream);
  const xrt_axis *last = &axes[count - 1];
  if (count == 1 && last->to_stride <= MAX_PITCH) {
    CUDA_MEMCPY2D rows = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = from,
                          .srcPitch = last->from_stride,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = to,
                          .dstPitch = last->to_stride,
                          .WidthInBytes = run,
                          .Height = last->extent};
    return XRT_CUDA(p->scope.cuda, p->error, cuMemcpy2DAsync, &rows, p->stream);
  }
  for (size_t i = 0; i < last->extent; i++) {
    XRT_TRY(send_runs(p, to + i * last->to_stride, from + i * last->from_stride, run, axes, count - 1));
  }
  return XRT_OK;
}

static xrt_status send(pipeline *p, const xrt_upload_item *item, const uint8_t *bytes, xrt_block_runs *runs) {
  xrt_memory memory = item->weight->sharding->part->memory;
  CUdeviceptr to = p->upload->addresses[memory] + item->offset + runs->offset;
  if (memory == XRT_MEMORY_PINNED_HOST) {
    xrt_copy_strided(xrt_pointer(to), bytes, runs->run_size, runs->axes, runs->axis_count);
    return XRT_OK;
  }
  p->done += runs->size;
  return send_runs(p, to, bytes, runs->run_size, runs->axes, runs->axis_count);
}

/* `hash` is NULL if the array need not be verified. */
static xrt_status put_block(pipeline *p, const xrt_upload_item *item, const xrt_blocks *block,
                            XXH3_state_t *hash) {
  const xrt_stored_array *stored = xrt_stored_array_of(item->weight->array);
  xrt_block_runs runs;
  xrt_block_locate(block, &runs);
  if (!runs.size && !hash) return XRT_OK;
  uint8_t *room;
  XRT_TRY(reserve(p, runs.size, &room));
  uint8_t *read = is_direct(item) ? room : p->read;
  XRT_TRY(
      xrt_file_read_at(&stored->owner->file, stored->offset + block->offset, read, block->size, p->error));
  if (hash) (void)XXH3_64bits_update(hash, read, block->size);
  if (!runs.size) return XRT_OK;
  if (read != room) xrt_block_convert(block, read, p->read + p->read_size, room);
  return send(p, item, room, &runs);
}

static xrt_status put_array(pipeline *p, const xrt_upload_item *item) {
  xrt_stored_array *stored = xrt_stored_array_of(item->weight->array);
  const xrt_file *file = &stored->owner->file;
  if (stored->owner->has_only_shapes) {
    return xrt_fail(
        p->error, XRT_INVALID_ARGUMENT,
        "the model was exported from shapes alone; replace this file with one that has the values");
  }
  xrt_error ignored;
  /* A file that was only touched, or copied over with the same bytes, still passes by its checksums. */
  bool verifies =
      stored->has_checksum && (!stored->is_verified || xrt_file_check_unchanged(file, &ignored) != XRT_OK);
  XXH3_state_t hash = {0};
  (void)XXH3_64bits_reset(&hash);
  xrt_blocks block;
  for (plan_blocks(p, item, &block); block.size; xrt_blocks_advance(&block)) {
    XRT_TRY(put_block(p, item, &block, verifies ? &hash : NULL));
  }
  if (!verifies) return xrt_file_check_unchanged(file, p->error);
  XRT_TRY(xrt_stored_array_verify(stored, XXH3_64bits_digest(&hash), p->error));
  stored->is_verified = true;
  return XRT_OK;
}

static xrt_status put_all(pipeline *p) {
  for (const xrt_upload_item *item = p->upload->items; item < p->upload->items + p->upload->count; item++) {
    xrt_status status = put_array(p, item);
    if (status == XRT_OK) continue;
    xrt_error_prefix(p->error, "%s", xrt_stored_array_of(item->weight->array)->owner->path);
    return status;
  }
  return XRT_OK;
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
  free(p.read);
  if (status == XRT_OK) report(&p, upload->sizes[XRT_MEMORY_DEVICE]);
  return status;
}
