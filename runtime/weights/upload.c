/* Threads read the arrays in blocks, in the files' order, and lay each block out as the device wants it. The
 * caller's thread checks and sends them. So the host's memory does not grow with an array. */
#include "runtime/weights/upload.h"

#include "runtime/base/checksum.h"
#include "runtime/formats/safetensors.h"
#include "runtime/weights/stages.h"

enum { MAX_PITCH = INT32_MAX };

typedef struct {
  XXH3_state_t hash; /* Of the current array. */
  const xrt_upload *upload;
  const xrt_driver *cuda;
  CUstream stream;
  xrt_error *error;
  size_t done; /* Bytes of device memory. */
} pipeline;

static void report(const pipeline *p, size_t done) {
  const xrt_executable_options *options = p->upload->options;
  if (options->progress) options->progress(options->progress_user, done, p->upload->sizes[XRT_MEMORY_DEVICE]);
}

static xrt_status send_runs(pipeline *p, CUdeviceptr to, const uint8_t *from, size_t run,
                            const xrt_axis *axes, size_t count) {
  if (count == 0) return XRT_CUDA(p->cuda, p->error, cuMemcpyHtoDAsync, to, from, run, p->stream);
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
    return XRT_CUDA(p->cuda, p->error, cuMemcpy2DAsync, &rows, p->stream);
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

static xrt_status end_array(pipeline *p, const xrt_upload_item *item) {
  xrt_stored_array *stored = xrt_stored_array_of(item->weight->array);
  xrt_status status = item->verifies ? xrt_stored_array_verify(stored, XXH3_64bits_digest(&p->hash), p->error)
                                     : xrt_file_check_unchanged(&stored->owner->file, p->error);
  if (status != XRT_OK) xrt_error_prefix(p->error, "%s", stored->owner->path);
  if (status == XRT_OK && item->verifies) stored->is_verified = true;
  (void)XXH3_64bits_reset(&p->hash);
  return status;
}

static xrt_status send_chunk(pipeline *p, const xrt_stage *stage) {
  xrt_piece piece = stage->chunk.first;
  for (size_t i = 0; i < stage->chunk.piece_count; i++, xrt_piece_advance(p->upload, &piece)) {
    if (!piece.block.size) {
      XRT_TRY(end_array(p, piece.item));
      continue;
    }
    if (piece.item->verifies)
      (void)XXH3_64bits_update(&p->hash, xrt_piece_as_read(&piece, stage->buffers), piece.read_size);
    if (piece.runs.size) XRT_TRY(send(p, piece.item, stage->buffers.pinned + piece.pinned_at, &piece.runs));
  }
  if (p->done < p->upload->sizes[XRT_MEMORY_DEVICE]) report(p, p->done);
  return XRT_CUDA(p->cuda, p->error, cuEventRecord, stage->sent, p->stream);
}

static xrt_status send_all(pipeline *p, xrt_stage *stages) {
  const xrt_upload *upload = p->upload;
  xrt_piece next;
  xrt_piece_start(upload, &next);
  size_t begun = 0, finished = 0;
  xrt_status status = XRT_OK;
  while (status == XRT_OK) {
    /* One stage is left alone, since the device may still be taking it. */
    if (next.item != upload->items + upload->count && begun - finished < XRT_STAGE_COUNT - 1) {
      status = xrt_stage_begin(&stages[begun % XRT_STAGE_COUNT], upload, &next, p->error);
      begun += status == XRT_OK;
      continue;
    }
    if (finished == begun) break;
    xrt_stage *stage = &stages[finished++ % XRT_STAGE_COUNT];
    status = xrt_stage_finish(stage, p->error);
    if (status == XRT_OK) status = send_chunk(p, stage);
  }
  xrt_error ignored;
  while (finished < begun) (void)xrt_stage_finish(&stages[finished++ % XRT_STAGE_COUNT], &ignored);
  return status;
}

static xrt_status check_source(xrt_upload_item *item, xrt_error *error) {
  const xrt_stored_array *stored = xrt_stored_array_of(item->weight->array);
  if (stored->owner->has_only_shapes) {
    return xrt_fail(
        error, XRT_INVALID_ARGUMENT,
        "%s: the model was exported from shapes alone; replace this file with one that has the values",
        stored->owner->path);
  }
  xrt_error ignored;
  /* A file that was only touched, or copied over with the same bytes, still passes by its checksums. */
  item->verifies =
      stored->has_checksum &&
      (!stored->is_verified || xrt_file_check_unchanged(&stored->owner->file, &ignored) != XRT_OK);
  return XRT_OK;
}

xrt_status xrt_upload_run(const xrt_upload *upload, xrt_stages *stages, xrt_error *error) {
  for (size_t i = 0; i < upload->count; i++) XRT_TRY(check_source(&upload->items[i], error));
  pipeline p = {.upload = upload, .cuda = stages->scope.cuda, .stream = stages->stream, .error = error};
  (void)XXH3_64bits_reset(&p.hash);
  xrt_status status = send_all(&p, stages->stages);
  CUresult result = p.cuda->cuStreamSynchronize(p.stream);
  XRT_TRY(status);
  XRT_TRY(xrt_driver_check(p.cuda, result, "cuStreamSynchronize", error));
  report(&p, upload->sizes[XRT_MEMORY_DEVICE]);
  return XRT_OK;
}
