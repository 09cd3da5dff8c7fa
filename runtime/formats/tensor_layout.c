/* Converts between row-major host arrays and the bytes of a device buffer. */
#include "runtime/base/bytes.h"
#include "runtime/base/types.h"

/* A visit to every element, in the buffer's order. */
typedef struct {
  const xrt_tensor_info *tensor;
  const uint8_t *source;
  uint8_t *destination;
  bool is_packing;
  size_t next; /* The buffer's next element. */
} walk;

static bool is_signed(xrt_type type) {
  return type == XRT_TYPE_S4 || type == XRT_TYPE_S2 || type == XRT_TYPE_S1;
}

static uint32_t value_bits(const xrt_tensor_info *tensor) {
  return XRT_MIN(xrt_type_bits(tensor->type), tensor->element_bits);
}

static void pack_narrow(const xrt_tensor_info *tensor, uint8_t element, uint8_t *buffer, size_t index) {
  size_t bit = index * tensor->element_bits;
  uint32_t shifted = (element & ((1U << value_bits(tensor)) - 1)) << bit % 8;
  buffer[bit / 8] |= (uint8_t)shifted;
  if (shifted >> 8) buffer[bit / 8 + 1] |= (uint8_t)(shifted >> 8);
}

static uint8_t unpack_narrow(const xrt_tensor_info *tensor, const uint8_t *buffer, size_t index) {
  size_t bit = index * tensor->element_bits;
  uint32_t bits = value_bits(tensor);
  uint32_t window = buffer[bit / 8];
  if (bit % 8 + bits > 8) window |= (uint32_t)buffer[bit / 8 + 1] << 8;
  uint32_t value = window >> bit % 8 & ((1U << bits) - 1);
  uint32_t sign = is_signed(tensor->type) ? 1U << bits >> 1 : 0;
  return (uint8_t)((value ^ sign) - sign);
}

/* Moves the buffer's next `count` elements, which lie `stride` apart in the array. */
static void move_run(walk *at, size_t array_index, size_t stride, size_t count) {
  const xrt_tensor_info *tensor = at->tensor;
  size_t size = xrt_type_size(tensor->type);
  bool is_narrow = value_bits(tensor) < 8;
  size_t step = !is_narrow && stride == 1 ? count : 1;
  for (size_t done = 0; done < count; done += step, array_index += stride, at->next += step) {
    size_t from = at->is_packing ? array_index : at->next;
    size_t to = at->is_packing ? at->next : array_index;
    if (!is_narrow) {
      memcpy(at->destination + to * size, at->source + from * size, step * size);
    } else if (at->is_packing) {
      pack_narrow(tensor, at->source[from], at->destination, to);
    } else {
      at->destination[to] = unpack_narrow(tensor, at->source, from);
    }
  }
}

/* Visits the `depth` most minor dimensions. */
static void visit(walk *at, size_t depth, size_t array_index) {
  const xrt_tensor_info *tensor = at->tensor;
  if (depth == 0) {
    move_run(at, array_index, 1, 1);
    return;
  }
  size_t dimension = (size_t)tensor->minor_to_major[depth - 1];
  size_t count = (size_t)tensor->dimensions[dimension];
  size_t stride = 1;
  for (size_t i = dimension + 1; i < tensor->rank; i++) stride *= (size_t)tensor->dimensions[i];
  if (depth == 1) {
    move_run(at, array_index, stride, count);
    return;
  }
  for (size_t i = 0; i < count; i++) visit(at, depth - 1, array_index + i * stride);
}

void xrt_tensor_pack(const xrt_tensor_info *tensor, const void *array, void *out_bytes) {
  if (!tensor->size) return;
  walk at = {.tensor = tensor, .source = array, .destination = out_bytes, .is_packing = true};
  memset(out_bytes, 0, tensor->size);
  if (tensor->element_count) visit(&at, tensor->rank, 0);
}

void xrt_tensor_unpack(const xrt_tensor_info *tensor, const void *bytes, void *out_array) {
  if (!tensor->size || !tensor->element_count) return;
  walk at = {.tensor = tensor, .source = bytes, .destination = out_array};
  visit(&at, tensor->rank, 0);
}
