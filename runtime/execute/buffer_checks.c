#include "runtime/execute/buffer_checks.h"

#include <stdlib.h>

#include "runtime/execute/context.h"

static const char *memory_name(xrt_memory memory) {
  return memory == XRT_MEMORY_DEVICE ? "device" : "pinned host";
}

/* A reserved range is mapped in pages, and a buffer may span ranges that were reserved side by side. */
static xrt_status check_end(const xrt_device *device, const char *role, const xrt_tensor_info *tensor,
                            CUdeviceptr first, const xrt_address_info *info, xrt_error *error) {
  enum { PAGE_BYTES = 2 << 20 };
  CUdeviceptr last = first + tensor->size - 1;
  if (last < info->end && (first ^ last) < PAGE_BYTES) return XRT_OK;
  xrt_address_info end;
  XRT_TRY(xrt_device_query_address(device, last, &end, error));
  if (end.is_known && end.memory == info->memory) return XRT_OK;
  return xrt_fail(error, XRT_INVALID_ARGUMENT, "%s %s needs %zu bytes, but the memory at %p ends before that",
                  role, tensor->name, tensor->size, xrt_pointer(first));
}

static xrt_status check_memory(const xrt_device *device, const char *role, const xrt_tensor_info *tensor,
                               void *data, xrt_error *error) {
  xrt_address_info info;
  CUdeviceptr address = (uintptr_t)data;
  XRT_TRY(xrt_device_query_address(device, address, &info, error));
  if (!info.is_known || info.memory != tensor->memory) {
    return xrt_fail(error, XRT_INVALID_ARGUMENT,
                    "%s %s must be in %s memory, but %p is %s memory; see xrt_buffer_allocate", role,
                    tensor->name, memory_name(tensor->memory), data,
                    info.is_known ? memory_name(info.memory) : "freed or ordinary host");
  }
  if (info.ordinal != device->info.ordinal && !xrt_device_can_address(device, address)) {
    return xrt_fail(
        error, XRT_INVALID_ARGUMENT,
        "%s %s belongs to GPU %d, and GPU %d cannot address it; copy it over, or enable peer access", role,
        tensor->name, info.ordinal, device->info.ordinal);
  }
  return check_end(device, role, tensor, address, &info, error);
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

static size_t list_written(const xrt_context *context, const xrt_buffer *buffers, xrt_range *ranges) {
  const xrt_program *program = context->program;
  size_t count = 0;
  for (size_t i = program->info.input_count; i <= program->tensor_count; i++) {
    xrt_buffer used = i < program->tensor_count ? (xrt_buffer){buffers[i].data, program->tensors[i].size}
                                                : context->memory.scratch;
    if (used.size) ranges[count++] = (xrt_range){(uintptr_t)used.data, (uintptr_t)used.data + used.size, i};
  }
  qsort(ranges, count, sizeof *ranges, compare_ranges);
  return count;
}

/* The first of the sorted, disjoint ranges that ends after the address. */
static size_t first_after(const xrt_range *ranges, size_t count, uintptr_t address) {
  size_t low = 0;
  while (low < count) {
    size_t middle = (low + count) / 2;
    if (ranges[middle].end <= address) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

static xrt_status check_overlaps(const xrt_context *context, const xrt_buffer *buffers, xrt_range *ranges,
                                 xrt_error *error) {
  const xrt_program *program = context->program;
  size_t count = list_written(context, buffers, ranges);
  for (size_t i = 1; i < count; i++) {
    if (ranges[i].begin < ranges[i - 1].end)
      return fail_overlap(program, ranges[i - 1].tensor, ranges[i].tensor, error);
  }
  for (size_t i = 0; i < program->info.input_count; i++) {
    const xrt_tensor_info *input = &program->tensors[i];
    uintptr_t begin = (uintptr_t)buffers[i].data;
    const xrt_range *near = ranges + first_after(ranges, count, begin);
    if (!input->size || near == ranges + count || near->begin >= begin + input->size) continue;
    bool is_donated = input->alias >= 0 && near->tensor == program->info.input_count + (size_t)input->alias;
    if (!is_donated || near->begin != begin) return fail_overlap(program, i, near->tensor, error);
  }
  return XRT_OK;
}

xrt_status xrt_check_request(const xrt_context *context, const xrt_buffer *buffers, const xrt_buffer *known,
                             xrt_range *ranges, xrt_error *error) {
  const xrt_program *program = context->program;
  for (size_t i = 0; i < program->tensor_count; i++) {
    if (known && known[i].data == buffers[i].data && known[i].size == buffers[i].size) continue;
    XRT_TRY(xrt_check_buffer(context->scope.device, role_of(program, i), &program->tensors[i], buffers[i],
                             error));
  }
  return check_overlaps(context, buffers, ranges, error);
}
