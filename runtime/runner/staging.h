/* Bringing a batch's arrays to the buffers that its program wants, and the results back. */
#pragma once

#include "runtime/runner/call.h"
#include "runtime/runner/instance.h"
#include "runtime/runner/rows.h"

/* Fills in the layout's shardings, offsets and sizes. */
xrt_status xrt_staging_lay_out(const xrt_variant_entry *variant, xrt_arena *arena, xrt_staging_layout *layout,
                               xrt_error *error);

static inline xrt_buffer xrt_staged_buffer(const xrt_instance_rank *rank, const xrt_staging_layout *layout,
                                           size_t slot) {
  const xrt_tensor_info *part = layout->shardings[slot]->part;
  char *block = part->memory == XRT_MEMORY_DEVICE ? rank->block.data : rank->pinned.data;
  return (xrt_buffer){part->size ? block + layout->offsets[slot] : NULL, part->size};
}

static inline char *xrt_staged_mirror(const xrt_instance_rank *rank, const xrt_staging_layout *layout,
                                      size_t slot) {
  return (char *)rank->pinned.data + layout->offsets[slot];
}

/* Whether the program uses the caller's own array on the device. */
static inline bool xrt_is_used_in_place(const xrt_instance *instance, size_t slot, const xrt_value *value) {
  return value->is_on_device && value->data && instance->ranks->buffers[slot].data == value->data;
}

static inline CUstream xrt_rank_stream(const xrt_instance *instance, size_t rank) {
  return rank ? instance->ranks[rank].stream : instance->call.stream;
}

/* Whether rows can be copied on the device, as the tensor lies there whole and row-major. */
bool xrt_is_plain_on_device(const xrt_staging_layout *layout, size_t slot);

/* Copies between the pinned mirror and the device, joining those that follow each other. */
typedef struct {
  const xrt_instance *instance;
  size_t first_rank, rank_count;
  bool is_upload;
  size_t start, end;
} xrt_transfer;

xrt_status xrt_transfer_add(xrt_transfer *transfer, size_t slot, xrt_error *error);
xrt_status xrt_transfer_flush(xrt_transfer *transfer, xrt_error *error);

/* Sets the buffers of the instance's call, and enqueues the copies of its inputs. */
xrt_status xrt_stage_inputs(xrt_instance *instance, const xrt_batch *batch, xrt_error *error);

/* With the rank's device current, enqueues the copies of its outputs, after the program. */
xrt_status xrt_fetch_outputs(xrt_instance *instance, size_t rank, xrt_error *error);
/* Once those have arrived, gives each call its rows. */
xrt_status xrt_deliver_outputs(xrt_instance *instance, xrt_error *error);
