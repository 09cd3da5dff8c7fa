/* The layout of a state, and each replica's copy of its initial values. With that copy, a reset reads no
 * file. */
#include "runtime/runner/state.h"
#include "runtime/weights/upload.h"

enum { ALIGNMENT = 256 };

static size_t append(size_t *end, size_t size) {
  size_t offset = *end;
  *end += xrt_align_up(size, ALIGNMENT);
  return offset;
}

static xrt_status upload(const xrt_runner *runner, xrt_device *device, uint32_t rank, const size_t *sizes,
                         xrt_buffer *out_blocks, xrt_arena *arena, xrt_error *error) {
  const xrt_model *model = runner->model;
  CUdeviceptr addresses[XRT_MEMORY_KINDS];
  for (int i = 0; i < XRT_MEMORY_KINDS; i++) {
    XRT_TRY(xrt_buffer_allocate(device, (xrt_memory)i, sizes[i], &out_blocks[i], error));
    addresses[i] = (uintptr_t)out_blocks[i].data;
  }
  xrt_weight *weights = XRT_NEW(arena, xrt_weight, model->info.state_count);
  xrt_upload job = {.options = &(xrt_executable_options){0},
                    .rank = rank,
                    .addresses = addresses,
                    .sizes = sizes,
                    .items = XRT_NEW(arena, xrt_upload_item, model->info.state_count)};
  if (!weights || !job.items) return xrt_fail_memory(error);
  for (size_t i = 0; i < model->info.state_count; i++) {
    const xrt_state_array *array = &model->state[i];
    if (!array->initial || rank >= array->sharding->rank_count) continue;
    weights[i] = (xrt_weight){.array = array->initial, .sharding = array->sharding};
    job.items[job.count++] =
        (xrt_upload_item){.weight = &weights[i], .offset = runner->state_offsets[i].initial_offset};
  }
  if (!job.count) return XRT_OK;
  xrt_guard guard;
  XRT_TRY(xrt_device_enter(device, &guard, error));
  xrt_stages *stages;
  xrt_status status = xrt_stages_create(device, &stages, error);
  if (status == XRT_OK) status = xrt_upload_run(&job, stages, error);
  xrt_stages_destroy(stages);
  xrt_device_leave(device, &guard);
  return status;
}

xrt_status xrt_initial_state_load(xrt_runner *runner, xrt_error *error) {
  const xrt_model *model = runner->model;
  size_t rank_count = runner->info.rank_count, initial_sizes[XRT_MEMORY_KINDS] = {0};
  if (!model->info.state_count) return XRT_OK;
  runner->state_offsets = XRT_NEW(&runner->arena, xrt_state_offsets, model->info.state_count);
  if (!runner->state_offsets) return xrt_fail_memory(error);
  for (size_t i = 0; i < model->info.state_count; i++) {
    const xrt_tensor_info *part = model->state[i].sharding->part;
    runner->state_offsets[i].offset = append(&runner->state_sizes[part->memory], part->size);
    if (runner->state_sizes[part->memory] > SIZE_MAX / 4) {
      return xrt_fail(error, XRT_OUT_OF_MEMORY, "the model's state fits in no memory");
    }
    if (model->state[i].initial)
      runner->state_offsets[i].initial_offset = append(&initial_sizes[part->memory], part->size);
  }
  for (xrt_replica *replica = runner->replicas; replica < runner->replicas + runner->info.replica_count;
       replica++) {
    replica->initial_state = XRT_NEW(&runner->arena, xrt_buffer, rank_count * XRT_MEMORY_KINDS);
    replica->state_streams = XRT_NEW(&runner->arena, xrt_stream, rank_count);
    if (!replica->initial_state || !replica->state_streams) return xrt_fail_memory(error);
    for (size_t i = 0; i < rank_count; i++) {
      XRT_TRY(xrt_stream_create(replica->devices[i], &replica->state_streams[i], error));
      XRT_TRY(upload(runner, replica->devices[i], runner->first_rank + (uint32_t)i, initial_sizes,
                     &replica->initial_state[i * XRT_MEMORY_KINDS], &runner->arena, error));
    }
  }
  return XRT_OK;
}

void xrt_initial_state_free(xrt_runner *runner) {
  for (size_t i = 0; runner->replicas && i < runner->info.replica_count; i++) {
    const xrt_replica *replica = &runner->replicas[i];
    for (size_t rank = 0; replica->initial_state && replica->state_streams && rank < runner->info.rank_count;
         rank++) {
      xrt_stream_destroy(replica->devices[rank], replica->state_streams[rank]);
      for (size_t kind = 0; kind < XRT_MEMORY_KINDS; kind++) {
        xrt_buffer_free(replica->devices[rank], replica->initial_state[rank * XRT_MEMORY_KINDS + kind]);
      }
    }
  }
}
