#include "frontends/cli/execution/buffer_set.h"

#include <stdlib.h>

#include "frontends/cli/base/pool.h"

static void free_buffers(void *object) {
  const buffer_set *set = object;
  for (size_t member = 0; member < set->owner->ranks.count; member++) {
    xrt_device *device = set->owner->ranks.devices[member];
    const xrt_team_request *request = &set->requests[member];
    for (size_t i = 0; i < request->input_count; i++) xrt_buffer_free(device, request->inputs[i]);
    for (size_t i = 0; i < request->output_count; i++) {
      bool is_donated = xrt_program_get_output(set->owner->program, i)->alias >= 0;
      if (!is_donated) xrt_buffer_free(device, request->outputs[i]);
    }
  }
}

static size_t array_size(const xrt_tensor_info *tensor) {
  return tensor->element_count * xrt_type_size(tensor->type);
}

/* `scratch` is zeroed, and holds the part as an array and then as the buffer's bytes. */
static bool write_part(const session *owner, size_t member, const xrt_sharding *sharding, const void *array,
                       xrt_buffer buffer, char *scratch) {
  const xrt_tensor_info *tensor = sharding->part;
  const void *bytes = array && sharding->tile_count == 1 ? array : scratch;
  if (array && sharding->tile_count > 1) {
    TRY_XRT(xrt_sharding_split, sharding, owner->ranks.first + (uint32_t)member, array, scratch);
  }
  if (!tensor->is_plain) {
    xrt_tensor_pack(tensor, bytes, scratch + array_size(tensor));
    bytes = scratch + array_size(tensor);
  }
  TRY_XRT(xrt_buffer_write, owner->ranks.devices[member], buffer, bytes, tensor->size,
          owner->streams[member]);
  return true;
}

static bool upload(const session *owner, size_t member, size_t index, const void *array, xrt_buffer buffer) {
  const xrt_sharding *sharding = xrt_program_get_input_sharding(owner->program, index);
  const xrt_tensor_info *tensor = sharding->part;
  if (!tensor->size) return true;
  bool is_direct = array && tensor->is_plain && sharding->tile_count == 1;
  size_t size = array_size(tensor) + (tensor->is_plain ? 0 : tensor->size);
  char *scratch = is_direct ? NULL : allocated(calloc(size, 1));
  bool is_written = write_part(owner, member, sharding, array, buffer, scratch);
  free(scratch);
  return is_written;
}

static bool fill_request(const session *owner, size_t member, const void *const *arrays, xrt_buffer *inputs) {
  const xrt_program_info *info = xrt_program_get_info(owner->program);
  xrt_device *device = owner->ranks.devices[member];
  xrt_buffer *outputs = inputs + info->input_count;
  for (size_t i = 0; i < info->input_count; i++) {
    const xrt_tensor_info *tensor = xrt_program_get_input(owner->program, i);
    TRY_XRT(xrt_buffer_allocate, device, tensor->memory, tensor->size, &inputs[i]);
    TRY(upload(owner, member, i, arrays[i], inputs[i]));
  }
  for (size_t i = 0; i < info->output_count; i++) {
    const xrt_tensor_info *tensor = xrt_program_get_output(owner->program, i);
    if (tensor->alias >= 0) {
      outputs[i] = inputs[tensor->alias];
    } else {
      TRY_XRT(xrt_buffer_allocate, device, tensor->memory, tensor->size, &outputs[i]);
    }
  }
  return true;
}

bool buffer_set_create(const session *owner, const void *const *arrays, buffer_set **out_set) {
  const xrt_program_info *info = xrt_program_get_info(owner->program);
  buffer_set *set = POOL_NEW(buffer_set, 1);
  *set = (buffer_set){owner, POOL_NEW(xrt_team_request, owner->ranks.count)};
  size_t each = info->input_count + info->output_count;
  xrt_buffer *buffers = POOL_NEW(xrt_buffer, owner->ranks.count * each);
  pool_adopt(set, free_buffers);
  for (size_t i = 0; i < owner->ranks.count; i++, buffers += each) {
    set->requests[i] = (xrt_team_request){buffers, info->input_count, buffers + info->input_count,
                                          info->output_count, owner->streams[i]};
    TRY(fill_request(owner, i, arrays, buffers));
  }
  *out_set = set;
  return true;
}

bool buffer_set_enqueue(const buffer_set *set) {
  const xrt_team_request *request = set->requests;
  if (set->owner->team) {
    TRY_XRT(xrt_team_execute, set->owner->team, set->requests, set->owner->ranks.count);
  } else {
    TRY_XRT(xrt_execute, set->owner->context, request->inputs, request->input_count, request->outputs,
            request->output_count, request->stream);
  }
  return true;
}

bool buffer_set_wait(const buffer_set *set) {
  if (set->owner->team) {
    TRY_XRT(xrt_team_wait, set->owner->team, set->owner->timeout_ms);
  } else {
    TRY_XRT(xrt_wait, set->owner->context, set->owner->timeout_ms);
  }
  return true;
}

bool buffer_set_run(const buffer_set *set) {
  return buffer_set_enqueue(set) && buffer_set_wait(set);
}

/* Brings a rank's bytes to the first process. */
static bool download(const buffer_set *set, uint32_t rank, size_t index, void *bytes, size_t size) {
  const rank_list *ranks = &set->owner->ranks;
  size_t process = rank / ranks->count, member = rank % ranks->count;
  bool is_own = process == ranks->process.index;
  if (is_own && size) {
    const xrt_team_request *request = &set->requests[member];
    TRY_XRT(xrt_buffer_read, ranks->devices[member], request->outputs[index], bytes, size, request->stream);
  }
  return !(is_own || launcher_is_first()) || launcher_collect(process, bytes, size);
}

bool buffer_set_read(const buffer_set *set, size_t index, const void **out_array) {
  const xrt_sharding *sharding = xrt_program_get_output_sharding(set->owner->program, index);
  const xrt_tensor_info *tensor = sharding->part;
  void *bytes = pool_allocate(tensor->size, 1);
  void *part = tensor->is_plain ? bytes : pool_allocate(array_size(tensor), 1);
  bool is_joined = sharding->tile_count > 1 && launcher_is_first();
  void *whole = is_joined ? pool_allocate(array_size(sharding->whole), 1) : part;
  for (size_t tile = 0; tile < sharding->tile_count; tile++) {
    TRY(download(set, sharding->holders[tile], index, bytes, tensor->size));
    if (!tensor->is_plain) xrt_tensor_unpack(tensor, bytes, part);
    if (is_joined) TRY_XRT(xrt_sharding_join, sharding, sharding->holders[tile], part, whole);
  }
  *out_array = whole;
  return true;
}
