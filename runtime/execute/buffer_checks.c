#include "runtime/execute/buffer_checks.h"

#include <stdlib.h>

#include "runtime/execute/context.h"

/* CUDA maps memory in pages of this size. */
enum { PAGE_BYTES = 2 << 20 };

/* Up to this many ranges, the simplest sort and search are the fastest. */
enum { FEW = 16 };

static const char *memory_name(xrt_memory memory) {
  return memory == XRT_MEMORY_DEVICE ? "device" : "pinned host";
}

static xrt_status check_end(const xrt_device *device, const char *role, const xrt_tensor_info *tensor,
                            CUdeviceptr first, xrt_error *error) {
  xrt_address_info end;
  XRT_TRY(xrt_device_query_address(device, first + tensor->size - 1, &end, error));
  if (xrt_address_is_in(&end, tensor->memory)) return XRT_OK;
  return xrt_fail(error, XRT_INVALID_ARGUMENT, "%s %s needs %zu bytes, but the memory at %p ends before that",
                  role, tensor->name, tensor->size, xrt_pointer(first));
}

static xrt_status check_memory(const xrt_device *device, const char *role, const xrt_tensor_info *tensor,
                               void *data, xrt_error *error) {
  xrt_address_info info;
  CUdeviceptr address = (uintptr_t)data;
  XRT_TRY(xrt_device_query_address(device, address, &info, error));
  if (!xrt_address_is_in(&info, tensor->memory)) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT,
                    "%s %s must be in %s memory, but %p is %s memory; see xrt_buffer_allocate", role,
                    tensor->name, memory_name(tensor->memory), data,
                    info.type ? memory_name(xrt_address_memory(&info)) : "freed or ordinary host");
  }
  if (info.ordinal != device->info.ordinal && !xrt_device_can_address(device, address)) {
    return xrt_fail(
        error, XRT_INVALID_ARGUMENT,
        "%s %s belongs to GPU %d, and GPU %d cannot address it; copy it over, or enable peer access", role,
        tensor->name, info.ordinal, device->info.ordinal);
  }
  return check_end(device, role, tensor, address, error);
}

xrt_status xrt_check_buffer(const xrt_device *device, const char *role, const xrt_tensor_info *tensor,
                            xrt_buffer buffer, xrt_error *error) {
  if (!tensor->size) return XRT_OK;
  if (buffer.size < tensor->size) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "%s %s needs %zu bytes, but its buffer has %zu", role,
                    tensor->name, tensor->size, buffer.size);
  }
  if (!buffer.data) return xrt_fail(error, XRT_INVALID_ARGUMENT, "%s %s is NULL", role, tensor->name);
  if ((uintptr_t)buffer.data & (tensor->alignment - 1)) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT, "%s %s must be aligned to %zu bytes, but is at %p", role,
                    tensor->name, tensor->alignment, buffer.data);
  }
  return check_memory(device, role, tensor, buffer.data, error);
}

static inline bool is_on_device(const xrt_device *device, CUdeviceptr address, xrt_address_query *query) {
  return xrt_address_query_run(query, &device->cuda, address) == CUDA_SUCCESS &&
         query->info.type == CU_MEMORYTYPE_DEVICE && query->info.ordinal == device->info.ordinal;
}

/* Quickly passes a buffer in this device's own memory. For any other, xrt_check_buffer decides. */
static inline bool is_plainly_valid(const xrt_device *device, const xrt_tensor_info *tensor,
                                    xrt_buffer buffer, xrt_address_query *query) {
  CUdeviceptr first = (uintptr_t)buffer.data, last = first + tensor->size - 1;
  if (buffer.size < tensor->size || first & (tensor->alignment - 1) || tensor->memory != XRT_MEMORY_DEVICE)
    return false;
  if ((first ^ last) >= PAGE_BYTES && !is_on_device(device, first, query)) return false;
  return is_on_device(device, last, query);
}

static inline bool is_same(xrt_buffer a, xrt_buffer b) {
  return a.data == b.data && a.size == b.size;
}

/* An output in the buffer of its donated input, which has passed as the same kind of tensor. */
static inline bool is_donated(const xrt_tensor_info *tensors, const xrt_buffer *buffers, size_t output) {
  const xrt_tensor_info *own = &tensors[output];
  if (own->alias < 0) return false;
  const xrt_tensor_info *input = &tensors[own->alias];
  return is_same(buffers[own->alias], buffers[output]) && input->size == own->size &&
         input->memory == own->memory && !((uintptr_t)buffers[output].data & (own->alignment - 1));
}

static const char *role_of(const xrt_program *program, size_t tensor) {
  return tensor < program->info.input_count ? "input" : tensor < program->tensor_count ? "output" : "scratch";
}

static xrt_status fail_overlap(const xrt_program *program, size_t a, size_t b, xrt_error *error) {
  const char *names[2] = {a < program->tensor_count ? program->tensors[a].name : "memory",
                          b < program->tensor_count ? program->tensors[b].name : "memory"};
  return xrt_fail(
      error, XRT_INVALID_ARGUMENT,
      "%s %s overlaps %s %s; only a donated input may share its buffer, with the output that is its alias",
      role_of(program, a), names[0], role_of(program, b), names[1]);
}

static int compare_ranges(const void *left, const void *right) {
  const xrt_range *a = left, *b = right;
  return (a->begin > b->begin) - (a->begin < b->begin);
}

static void sort_ranges(xrt_range *ranges, size_t count) {
  if (count > FEW) {
    qsort(ranges, count, sizeof *ranges, compare_ranges);
    return;
  }
  for (size_t i = 1; i < count; i++) {
    xrt_range moved = ranges[i];
    size_t at = i;
    for (; at && ranges[at - 1].begin > moved.begin; at--) ranges[at] = ranges[at - 1];
    ranges[at] = moved;
  }
}

static size_t list_written(const xrt_context *context, const xrt_buffer *buffers, xrt_range *ranges) {
  const xrt_program *program = context->program;
  size_t count = 0;
  for (size_t i = program->info.input_count; i <= program->tensor_count; i++) {
    xrt_buffer used = i < program->tensor_count ? (xrt_buffer){buffers[i].data, program->tensors[i].size}
                                                : context->memory.scratch;
    if (used.size) ranges[count++] = (xrt_range){(uintptr_t)used.data, (uintptr_t)used.data + used.size, i};
  }
  sort_ranges(ranges, count);
  return count;
}

/* The first of the sorted, disjoint ranges that ends after the address. The last range ends after any. */
static inline const xrt_range *first_after(const xrt_range *ranges, size_t count, uintptr_t address) {
  for (; count > FEW; count -= count / 2) {
    if (ranges[count / 2 - 1].end <= address) ranges += count / 2;
  }
  while (ranges->end <= address) ranges++;
  return ranges;
}

static xrt_status check_overlaps(const xrt_context *context, const xrt_buffer *buffers, xrt_range *ranges,
                                 xrt_error *error) {
  const xrt_program *program = context->program;
  size_t count = list_written(context, buffers, ranges);
  for (size_t i = 1; i < count; i++) {
    if (ranges[i].begin < ranges[i - 1].end)
      return fail_overlap(program, ranges[i - 1].tensor, ranges[i].tensor, error);
  }
  ranges[count++] = (xrt_range){UINTPTR_MAX, UINTPTR_MAX};
  const xrt_tensor_info *input = program->tensors;
  for (size_t i = 0, input_count = program->info.input_count; i < input_count; i++, input++) {
    if (!input->size) continue;
    uintptr_t begin = (uintptr_t)buffers[i].data;
    const xrt_range *near = first_after(ranges, count, begin);
    if (near->begin >= begin + input->size) continue;
    bool is_alias = input->alias >= 0 && near->tensor == program->info.input_count + (size_t)input->alias;
    if (!is_alias || near->begin != begin) return fail_overlap(program, i, near->tensor, error);
  }
  return XRT_OK;
}

xrt_status xrt_check_request(const xrt_context *context, const xrt_buffer *buffers, const xrt_buffer *known,
                             xrt_range *ranges, xrt_error *error) {
  const xrt_program *program = context->program;
  const xrt_device *device = context->scope.device;
  const xrt_tensor_info *tensors = program->tensors;
  xrt_address_query query;
  xrt_address_query_open(&query);
  for (size_t i = 0, first_output = program->info.input_count, count = program->tensor_count; i < count;
       i++) {
    if ((known && is_same(known[i], buffers[i])) || (i >= first_output && is_donated(tensors, buffers, i)))
      continue;
    if (is_plainly_valid(device, &tensors[i], buffers[i], &query)) continue;
    XRT_TRY(xrt_check_buffer(device, role_of(program, i), &tensors[i], buffers[i], error));
  }
  return check_overlaps(context, buffers, ranges, error);
}
