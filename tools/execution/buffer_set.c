#include "tools/execution/buffer_set.h"

#include <stdlib.h>

#include "tools/base/pool.h"

static void free_buffers(void *object) {
  const buffer_set *set = object;
  for (size_t i = 0; i < set->input_count; i++) xrt_buffer_free(set->owner->device, set->inputs[i]);
  for (size_t i = 0; i < set->output_count; i++) {
    bool is_donated = xrt_program_get_output(set->owner->program, i)->alias >= 0;
    if (!is_donated) xrt_buffer_free(set->owner->device, set->outputs[i]);
  }
}

static bool write_buffer(const session *owner, xrt_buffer buffer, const void *bytes, size_t size) {
  TRY_XRT(xrt_buffer_write, owner->device, buffer, bytes, size, owner->stream);
  return true;
}

static bool upload(const session *owner, const xrt_tensor_info *tensor, const void *array,
                   xrt_buffer buffer) {
  if (!tensor->size) return true;
  if (array && tensor->is_plain) return write_buffer(owner, buffer, array, tensor->size);
  void *bytes = allocated(calloc(tensor->size, 1));
  if (!tensor->is_plain) {
    xrt_tensor_pack(tensor, array ? array : pool_allocate(tensor->element_count, xrt_type_size(tensor->type)),
                    bytes);
  }
  bool is_written = write_buffer(owner, buffer, bytes, tensor->size);
  free(bytes);
  return is_written;
}

bool buffer_set_create(const session *owner, const void *const *arrays, buffer_set **out_set) {
  const xrt_program_info *info = xrt_program_get_info(owner->program);
  buffer_set *set = POOL_NEW(buffer_set, 1);
  *set = (buffer_set){owner, POOL_NEW(xrt_buffer, info->input_count),
                      POOL_NEW(xrt_buffer, info->output_count), info->input_count, info->output_count};
  pool_adopt(set, free_buffers);
  for (size_t i = 0; i < set->input_count; i++) {
    const xrt_tensor_info *tensor = xrt_program_get_input(owner->program, i);
    TRY_XRT(xrt_buffer_allocate, owner->device, tensor->memory, tensor->size, &set->inputs[i]);
    TRY(upload(owner, tensor, arrays[i], set->inputs[i]));
  }
  for (size_t i = 0; i < set->output_count; i++) {
    const xrt_tensor_info *tensor = xrt_program_get_output(owner->program, i);
    if (tensor->alias >= 0) {
      set->outputs[i] = set->inputs[tensor->alias];
    } else {
      TRY_XRT(xrt_buffer_allocate, owner->device, tensor->memory, tensor->size, &set->outputs[i]);
    }
  }
  *out_set = set;
  return true;
}

bool buffer_set_enqueue(const buffer_set *set) {
  TRY_XRT(xrt_execute, set->owner->context, set->inputs, set->input_count, set->outputs, set->output_count,
          set->owner->stream);
  return true;
}

bool buffer_set_wait(const buffer_set *set) {
  TRY_XRT(xrt_wait, set->owner->context, XRT_FOREVER);
  return true;
}

bool buffer_set_run(const buffer_set *set) {
  return buffer_set_enqueue(set) && buffer_set_wait(set);
}

bool buffer_set_read(const buffer_set *set, size_t index, const void **out_array) {
  const xrt_tensor_info *tensor = xrt_program_get_output(set->owner->program, index);
  void *bytes = pool_allocate(tensor->size, 1);
  if (tensor->size) {
    TRY_XRT(xrt_buffer_read, set->owner->device, set->outputs[index], bytes, tensor->size,
            set->owner->stream);
  }
  void *array = tensor->is_plain ? bytes : pool_allocate(tensor->element_count, xrt_type_size(tensor->type));
  if (!tensor->is_plain) xrt_tensor_unpack(tensor, bytes, array);
  *out_array = array;
  return true;
}
