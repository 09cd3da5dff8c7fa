#include "runtime/weights/stages.h"

#include <stdlib.h>

#include "runtime/base/thread.h"

xrt_status xrt_stages_create(xrt_device *device, xrt_stages **out_stages, xrt_error *error) {
  xrt_stages *self = *out_stages = calloc(1, sizeof *self);
  if (!self) return xrt_fail_memory(error);
  xrt_scope_open(&self->scope, device);
  for (size_t i = 0; i < XRT_STAGE_COUNT; i++) xrt_scope_open(&self->stages[i].scope, device);
  return xrt_scope_stream(&self->scope, &self->stream, error);
}

void xrt_stages_destroy(xrt_stages *stages) {
  if (!stages) return;
  for (size_t i = 0; i < XRT_STAGE_COUNT; i++) {
    xrt_scope_close(&stages->stages[i].scope);
    free(stages->stages[i].buffers.original);
  }
  xrt_scope_close(&stages->scope);
  free(stages);
}

/* Doubling keeps a small model's buffers small, and a large one's from growing by steps. */
static size_t grown(size_t capacity, size_t needed, size_t usual) {
  return XRT_MAX(needed, XRT_MIN(2 * capacity, usual));
}

static xrt_status reserve_pinned(xrt_stage *stage, size_t size, xrt_error *error) {
  if (stage->pinned_capacity && size <= stage->pinned_capacity) return XRT_OK;
  size = grown(stage->pinned_capacity, XRT_MAX(size, 1), XRT_CHUNK_BYTES);
  xrt_scope_close(&stage->scope);
  stage->pinned_capacity = 0;
  CUdeviceptr address;
  XRT_TRY(xrt_scope_allocate(&stage->scope, XRT_MEMORY_PINNED_HOST, size, &address, error));
  XRT_TRY(xrt_scope_event(&stage->scope, CU_EVENT_DISABLE_TIMING, &stage->sent, error));
  stage->buffers.pinned = xrt_pointer(address);
  stage->pinned_capacity = size;
  return XRT_OK;
}

static xrt_status reserve_original(xrt_stage *stage, size_t size, xrt_error *error) {
  if (size <= stage->original_capacity) return XRT_OK;
  size = grown(stage->original_capacity, size, 2 * (size_t)XRT_CHUNK_BYTES);
  free(stage->buffers.original);
  stage->buffers.original = malloc(size);
  stage->original_capacity = stage->buffers.original ? size : 0;
  return stage->buffers.original ? XRT_OK : xrt_fail_memory(error);
}

static void *fill(void *object) {
  xrt_stage *stage = object;
  stage->status = xrt_chunk_fill(stage->upload, &stage->chunk, stage->buffers, &stage->error);
  return NULL;
}

xrt_status xrt_stage_begin(xrt_stage *stage, const xrt_upload *upload, xrt_piece *next, xrt_error *error) {
  if (stage->pinned_capacity) XRT_TRY(XRT_CUDA(stage->scope.cuda, error, cuEventSynchronize, stage->sent));
  stage->upload = upload;
  xrt_chunk_take(upload, next, &stage->chunk);
  XRT_TRY(reserve_pinned(stage, stage->chunk.pinned_size, error));
  XRT_TRY(reserve_original(stage, stage->chunk.original_size + stage->chunk.scratch_size, error));
  /* The last chunk, which is a small model's only one, is left to the caller's thread. */
  bool is_last = next->item == upload->items + upload->count;
  stage->has_thread = !is_last && xrt_thread_start(&stage->thread, fill, stage, &stage->error) == XRT_OK;
  return XRT_OK;
}

xrt_status xrt_stage_finish(xrt_stage *stage, xrt_error *error) {
  if (stage->has_thread) {
    pthread_join(stage->thread, NULL);
  } else {
    fill(stage);
  }
  if (stage->status != XRT_OK) *error = stage->error;
  return stage->status;
}
