/* Converts between row-major host arrays and the bytes of a device buffer. */
#include "runtime/base/strided.h"
#include "runtime/base/types.h"
#include "runtime/formats/shape.h"

/* A visit to every element of a type below 8 bits, in the buffer's order. */
typedef struct {
  const xrt_tensor_info *tensor;
  const uint8_t *source;
  uint8_t *destination;
  bool is_packing;
  size_t next; /* The buffer's next element. */
} walk;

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
  uint32_t sign = xrt_type_is_narrow_signed(tensor->type) ? 1U << bits >> 1 : 0;
  return (uint8_t)((value ^ sign) - sign);
}

/* Moves the buffer's next `count` elements, which lie `stride` apart in the array. */
static void move_run(walk *at, size_t array_index, size_t stride, size_t count) {
  for (size_t done = 0; done < count; done++, array_index += stride, at->next++) {
    if (at->is_packing) {
      pack_narrow(at->tensor, at->source[array_index], at->destination, at->next);
    } else {
      at->destination[array_index] = unpack_narrow(at->tensor, at->source, at->next);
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

static void convert(walk at) {
  const xrt_tensor_info *tensor = at.tensor;
  if (value_bits(tensor) < 8) {
    visit(&at, tensor->rank, 0);
    return;
  }
  size_t size = xrt_type_size(tensor->type), in_array = size, in_buffer = size;
  xrt_axis axes[XRT_MAX_RANK + 1];
  for (size_t i = tensor->rank; i-- > 0; in_array *= axes[i].extent) {
    axes[i] =
        (xrt_axis){.extent = (size_t)tensor->dimensions[i], .to_stride = in_array, .from_stride = in_array};
  }
  for (size_t i = 0; i < tensor->rank; i++) {
    xrt_axis *axis = &axes[tensor->minor_to_major[i]];
    *(at.is_packing ? &axis->to_stride : &axis->from_stride) = in_buffer;
    in_buffer *= axis->extent;
  }
  xrt_copy_strided(at.destination, at.source, size, axes, tensor->rank);
}

void xrt_tensor_pack(const xrt_tensor_info *tensor, const void *array, void *out_bytes) {
  if (!tensor->size) return;
  size_t filled = value_bits(tensor) < 8 ? 0 : tensor->element_count * xrt_type_size(tensor->type);
  memset((uint8_t *)out_bytes + filled, 0, tensor->size - filled);
  if (!tensor->element_count) return;
  convert((walk){.tensor = tensor, .source = array, .destination = out_bytes, .is_packing = true});
}

void xrt_tensor_unpack(const xrt_tensor_info *tensor, const void *bytes, void *out_array) {
  if (!tensor->size || !tensor->element_count) return;
  convert((walk){.tensor = tensor, .source = bytes, .destination = out_array});
}
