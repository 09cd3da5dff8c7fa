/* The layout of staged tensors, and the copies between its two sides. */
#include "runtime/runner/staging.h"

#include "runtime/runner/parts.h"

enum { ALIGNMENT = 256 };

static bool reads_state_array(const xrt_function_entry *function, int32_t number) {
  for (size_t slot = 0; slot < function->program_input_count; slot++) {
    if (function->state_arrays[slot] == number) return true;
  }
  return false;
}

/* XLA may decline to update an array in place. The new value is then staged, and copied into the state. */
static bool is_in_state(const xrt_function_entry *function, size_t slot, const xrt_tensor_info *part) {
  int32_t number = function->state_arrays[slot];
  if (number == XRT_NO_STATE) return false;
  if (slot < function->program_input_count) return true;
  if (part->alias >= 0 && function->state_arrays[part->alias] == number) return true;
  return !reads_state_array(function, number);
}

static size_t place(const xrt_function_entry *function, xrt_staging_layout *layout, size_t slot,
                    size_t *end) {
  const xrt_tensor_info *part = layout->shardings[slot]->part;
  if (is_in_state(function, slot, part)) return XRT_IN_STATE;
  bool is_donated = slot >= function->program_input_count && part->alias >= 0;
  if (is_donated && layout->offsets[part->alias] != XRT_IN_STATE) return layout->offsets[part->alias];
  size_t offset = xrt_align_up(*end, ALIGNMENT);
  *end = offset + part->size;
  return offset;
}

xrt_status xrt_staging_lay_out(const xrt_variant_entry *variant, xrt_arena *arena, xrt_staging_layout *layout,
                               xrt_error *error) {
  const xrt_function_entry *function = variant->function;
  size_t count = function->program_input_count + function->program_output_count, end = 0;
  layout->shardings = XRT_NEW(arena, const xrt_sharding *, count);
  layout->offsets = XRT_NEW(arena, size_t, count);
  if (!layout->shardings || !layout->offsets) return xrt_fail_memory(error);
  for (size_t slot = 0; slot < count; slot++)
    layout->shardings[slot] = xrt_variant_sharding(&variant->info, slot);
  /* Tensors in host memory come last, since the device's block needs no room for them. */
  for (xrt_memory memory = XRT_MEMORY_DEVICE; memory <= XRT_MEMORY_PINNED_HOST; memory++) {
    for (size_t slot = 0; slot < count; slot++) {
      if (layout->shardings[slot]->part->memory != memory) continue;
      layout->offsets[slot] = place(function, layout, slot, &end);
      if (end > SIZE_MAX / 4) return xrt_fail(error, XRT_OUT_OF_MEMORY, "its arrays fit in no memory");
    }
    *(memory == XRT_MEMORY_DEVICE ? &layout->device_size : &layout->pinned_size) = end;
  }
  return XRT_OK;
}

bool xrt_is_plain_on_device(const xrt_staging_layout *layout, size_t slot) {
  const xrt_sharding *sharding = layout->shardings[slot];
  return sharding->rank_count == 1 && xrt_part_is_whole(sharding) &&
         sharding->part->memory == XRT_MEMORY_DEVICE;
}

static xrt_status copy_range(const xrt_transfer *transfer, size_t index, xrt_error *error) {
  const xrt_instance_rank *rank = &transfer->instance->ranks[index];
  const xrt_driver *cuda = rank->scope.cuda;
  CUdeviceptr on_device = (uintptr_t)rank->block.data + transfer->start;
  char *on_host = (char *)rank->pinned.data + transfer->start;
  size_t size = transfer->end - transfer->start;
  CUstream stream = xrt_rank_stream(transfer->instance, index);
  xrt_guard guard;
  XRT_TRY(xrt_device_enter_to_enqueue(rank->scope.device, &guard, error));
  xrt_status status = transfer->is_upload
                          ? XRT_CUDA(cuda, error, cuMemcpyHtoDAsync, on_device, on_host, size, stream)
                          : XRT_CUDA(cuda, error, cuMemcpyDtoHAsync, on_host, on_device, size, stream);
  xrt_device_leave(rank->scope.device, &guard);
  return status;
}

xrt_status xrt_transfer_flush(xrt_transfer *transfer, xrt_error *error) {
  for (size_t i = 0; transfer->end > transfer->start && i < transfer->rank_count; i++) {
    XRT_TRY(copy_range(transfer, transfer->first_rank + i, error));
  }
  transfer->start = transfer->end = 0;
  return XRT_OK;
}

xrt_status xrt_transfer_add(xrt_transfer *transfer, size_t slot, xrt_error *error) {
  const xrt_staging_layout *layout = transfer->instance->call.layout;
  const xrt_tensor_info *part = layout->shardings[slot]->part;
  size_t offset = layout->offsets[slot];
  if (part->memory != XRT_MEMORY_DEVICE) return XRT_OK;
  if (offset != xrt_align_up(transfer->end, ALIGNMENT)) {
    XRT_TRY(xrt_transfer_flush(transfer, error));
    transfer->start = offset;
  }
  transfer->end = offset + part->size;
  return XRT_OK;
}
